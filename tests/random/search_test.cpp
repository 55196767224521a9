// The search itself, on faults that are planted in real trials.
#include "search.h"

#include <gmock/gmock.h>

#include <csignal>

namespace swell::test {
namespace {

using testing::HasSubstr;
using Damage = std::function<void(const ArrayView& c)>;

/// Random products on `cpu`, which then suffer `damage` if they are unrolled and have over 20 rows.
Search::Generate planted(const Damage& damage) {
  return [=](Dice& dice, const std::string& device) {
    Trial trial = placed_at_random(dice, random_gemm(dice, device));
    const Shape shape = trial.tensors.at("c").shape;
    if (shape[0] <= 20 || shape[1] == 0 || trial.describe().find("unroll") == std::string::npos) return trial;
    trial.prepare = [=, prepare = trial.prepare](const Device& on, const Arguments& arguments,
                                                 bool is_reference) {
      return [=, run = prepare(on, arguments, is_reference)] {
        run();
        if (!is_reference) damage(arguments.at("c").parts[0]);
      };
    };
    return trial;
  };
}

std::pair<int, std::string> first_fault(Search& search) {
  for (int seed = 0; seed < 100; ++seed) {
    if (const Verdict verdict = search.run(seed); verdict.kind == Verdict::Kind::fault)
      return {seed, verdict.message};
  }
  return {};
}

std::string message_of(const Damage& damage, double seconds = 60) {
  Search search("cpu", planted(damage), seconds);
  return first_fault(search).second;
}

void flip_a_bit(const ArrayView& c) { *static_cast<std::uint8_t*>(c.data) ^= 1; }

TEST(Search, ShrinksAFaultToWhatCausesIt) {
  Search search("cpu", planted(flip_a_bit));
  const auto [seed, message] = first_fault(search);
  ASSERT_THAT(message, HasSubstr("the results differ from cpu's in 'c': 1 of"));
  ASSERT_GT(search.choices_of(seed).size(), 10);

  const Choices shrunk = search.shrink(search.choices_of(seed), message, 600);
  EXPECT_EQ(shrunk.size(), 2) << to_string(shrunk);
  EXPECT_THAT(
      search.describe(shrunk),
      testing::AllOf(HasSubstr("unroll"), HasSubstr("c [24, 8]; f32 [24, 8] at 0 with strides [8, 1]")));
  EXPECT_THAT(search.run(parse_choices(to_string(shrunk))).message, HasSubstr("1 of 192 elements differ"));
}

TEST(Search, SeesAWriteBesideAnOutput) {
  EXPECT_EQ(message_of([](const ArrayView& c) { static_cast<std::uint8_t*>(c.data)[-1] = 0; }),
            "bytes have changed around 'c'");
}

TEST(Search, TakesAnyErrorOfALaunchForAFault) {
  EXPECT_EQ(message_of([](const ArrayView&) { throw Error(Error::Kind::bad_input, "too late"); }),
            "too late");
}

TEST(Search, OutlivesACrash) {
  EXPECT_THAT(message_of([](const ArrayView&) { std::raise(SIGKILL); }), HasSubstr("it crashed"));
}

TEST(Search, StopsAnEndlessLoop) {
  const auto spin = [](const ArrayView& c) {
    for (;;) static_cast<volatile std::uint8_t*>(c.data)[0] = 0;
  };
  EXPECT_EQ(message_of(spin, 0.5), "it did not end");
}

TEST(Search, ReplaysTheCaseOfASeed) {
  const Search search("sim:gfx950 direct");
  for (int seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const std::string drawn = to_string(random_trial(dice, "sim:gfx950"));
    EXPECT_EQ(search.describe(parse_choices(to_string(dice.choices()))), drawn);
  }
}

}  // namespace
}  // namespace swell::test
