// Split sums in kernels other than the library's.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Split : public DeviceTest {
 protected:
  std::vector<Reduction> reductions(bool atomic) const {
    std::vector all = {Reduction::ordered, Reduction::stream, Reduction::fill};
    if (!on_amd()) all.push_back(Reduction::cluster);
    if (atomic) all.push_back(Reduction::atomic);
    return all;
  }
};
SWELL_ON_EVERY_DEVICE(Split);
SWELL_ON_AMD_EMULATORS(Split);

Schedule rows_of(int tile, int parts, Reduction reduction) {
  return Schedule().tile({{M, tile}, {K, 32}}).split(K, parts, reduction);
}

TEST_P(Split, AppliesANonlinearEpilogueOnceToSeveralSums) {
  KernelBuilder builder("moments");
  const Tensor x = builder.input("x", f32, {M, K}), start = builder.input("start", f32, {M});
  const Tiles sums = iterate(K, {read(start), zeros(i32, {M})}, [&](const Tiles& carried) {
    const Tile row = read(x);
    return Tiles{carried[0] - sum(row * row, K), sum(cast(row, i32), K) + carried[1]};
  });
  write(builder.output("y", f32, {M}), sums[0] * cast(sums[1], f32) + 1);
  const Kernel kernel = builder.finish();
  const Numbers values = integers(f32, {21, 333}, 1, -3, 3), starts = integers(f32, {21}, 2);
  const Array expected = tabulate(f32, {21}, [&](int m) {
    return (starts(m) - sum_over(0, 333, [&](int k) { return values(m, k) * values(m, k); })) *
               sum_over(0, 333, [&](int k) { return values(m, k); }) +
           1;
  });
  for (const Reduction reduction : reductions(false)) {
    const Array y = poisoned(f32, {21});
    run(kernel, rows_of(4, 5, reduction), {{"x", values}, {"start", starts}, {"y", y}}, {.dynamic = {M, K}});
    EXPECT_TRUE(same_bits(y, expected)) << static_cast<int>(reduction);
  }
}

TEST_P(Split, AddsAStartABiasAndOtherEffectsOnce) {
  KernelBuilder builder("affine");
  const Tensor x = builder.input("x", f32, {M, K}), bias = builder.input("bias", f32, {M});
  const Tile total = iterate(K, read(bias), [&](const Tile& carried) { return carried + sum(read(x), K); });
  write(builder.output("y", f32, {M}), read(bias) - total * 0.5);
  atomic_add(builder.output("visits", i32, {M}), zeros(i32, {M}) + 1);
  const Kernel kernel = builder.finish();
  const Numbers values = integers(f32, {9, 200}, 3), biases = integers(f32, {9}, 4);
  const Array expected = tabulate(f32, {9}, [&](int m) {
    return (biases(m) - sum_over(0, 200, [&](int k) { return values(m, k); })) / 2;
  });
  for (const Reduction reduction : reductions(true)) {
    // Every second element, so that the zeroing of an atomic output has gaps to leave alone.
    const Array memory = poisoned(f32, {9, 2}), visits = tabulate(i32, {9}, [](int) { return 10; });
    const ArrayView y{memory.view().data, f32, {9}, {2}};
    run(kernel, rows_of(8, 3, reduction), {{"x", values}, {"bias", biases}, {"y", y}, {"visits", visits}});
    EXPECT_TRUE(same_bits(Array(y), expected)) << static_cast<int>(reduction);
    EXPECT_EQ(bits_at(memory, 1), bits_at(poisoned(f32, {1}), 0));
    EXPECT_THAT(visits.to_doubles(), testing::Each(11));
  }
}

TEST_P(Split, ThatTheLaunchSizesIsRightForEveryRemainderOfTiles) {
  KernelBuilder builder("sums");
  const Tensor x = builder.input("x", f32, {M, K});
  write(builder.output("y", f32, {M}),
        iterate(K, zeros(f32, {M}), [&](const Tile& carried) { return carried + sum(read(x), K); }));
  const Kernel kernel = builder.finish();
  const std::vector counts = on_gpu() ? std::vector{1, 7, 33, 44, 45, 66, 67, 131, 132, 133, 170, 264, 300}
                                      : std::vector{1, 2, 3, 4, 5, 7, 9};
  for (const Reduction reduction : {Reduction::stream, Reduction::fill}) {
    const JitKernel jit(kernel, rows_of(1, 5, reduction), {.dynamic = {M, K}});
    for (const int rows : counts) {
      for (const int length : {0, 20, 96, 190, 350}) {
        const Numbers values = integers(f32, {rows, length}, rows + length);
        const Array y = poisoned(f32, {rows}),
                    expected = tabulate(f32, {rows}, [&](int m) {
                      return sum_over(0, length, [&](int k) { return values(m, k); });
                    });
        const Arguments arguments = {{"x", values}, {"y", y}};
        jit.variant(device().target(), arguments).run(device(), arguments);
        EXPECT_TRUE(same_bits(y, expected)) << static_cast<int>(reduction) << ": " << rows << " x " << length;
      }
    }
    EXPECT_NO_THROW(compile(kernel, rows_of(1, 5, reduction), {.shape = {{M, 0}, {K, 100}}}));
  }
}

Kernel sums_of_prefixes() {
  KernelBuilder builder("prefixes");
  const Tensor x = builder.input("x", f32, {M, K}), lengths = builder.input("lengths", i32, {M});
  const Tensor staged = builder.shared("staged", f32, {M, K});
  const Index length(read(lengths, {.at = {{M, origin(M)}}}));
  write(builder.output("y", f32, {M}), iterate(Span(K, 3, length), zeros(f32, {M}), [&](const Tile& carried) {
          write(staged, read(x));
          return carried + sum(read(staged), K);
        }));
  return builder.finish();
}

TEST_P(Split, TakesLoopsWhoseLengthsComeFromTheData) {
  const Numbers values = integers(f32, {6, 300}, 5), lengths = vector_of(i32, {0, 4, 35, 99, 164, 300});
  const Array expected = tabulate(f32, {6}, [&](int m) {
    return sum_over(3, static_cast<int>(lengths(m)), [&](int k) { return values(m, k); });
  });
  for (const Reduction reduction : reductions(true)) {
    if (reduction == Reduction::stream || reduction == Reduction::fill) continue;
    const Array y = poisoned(f32, {6});
    run(sums_of_prefixes(), rows_of(1, 4, reduction), {{"x", values}, {"lengths", lengths}, {"y", y}});
    EXPECT_TRUE(same_bits(y, expected)) << static_cast<int>(reduction);
  }
}

std::string refusal(const Kernel& kernel, const Schedule& schedule) {
  return error_of([&] { compile(kernel, schedule); });
}

/// y = after(the loop over K of step(carried, the row's tile)).
Kernel folding(const std::function<Tile(const Tile&, const Tile&)>& step,
               const std::function<Tile(const Tile&, const Tensor&)>& after = {}) {
  KernelBuilder builder("folding");
  const Tensor x = builder.input("x", f32, {M, K}), y = builder.output("y", f32, {M});
  const Tile total =
      iterate(K, zeros(f32, {M}), [&](const Tile& carried) { return step(carried, sum(read(x), K)); });
  write(y, after ? after(total, y) : total);
  return builder.finish();
}

TEST(SplitErrors, NameTheDirectiveAndTheOperation) {
  const Schedule ordered = rows_of(4, 2, Reduction::ordered), atomic = rows_of(4, 2, Reduction::atomic);
  const auto add = [](const Tile& carried, const Tile& term) { return carried + term; };
  EXPECT_THAT(
      refusal(folding([](const Tile& carried, const Tile& term) { return carried * 2 + term; }), ordered),
      AllOf(testing::StartsWith("tests/lang/split_test.cpp:"),
            HasSubstr("the multiply at tests/lang/split_test.cpp:")));
  EXPECT_THAT(refusal(folding([](const Tile& carried, const Tile& term) { return term - carried; }), ordered),
              HasSubstr("does more with a carried value"));
  EXPECT_THAT(refusal(folding([](const Tile&, const Tile& term) { return term; }), ordered),
              HasSubstr("replaced in each step"));
  EXPECT_THAT(refusal(folding(add, [](const Tile& total, const Tensor&) { return total * total; }), atomic),
              HasSubstr("is not linear in the sum"));
  EXPECT_THAT(
      refusal(folding(add, [](const Tile& total, const Tensor& y) { return total + read(y); }), atomic),
      HasSubstr("reads an output"));
  EXPECT_THAT(refusal(folding(add), Schedule(ordered).split(M, 2)), HasSubstr("has 0 such loops"));
  EXPECT_THAT(refusal(folding(add), rows_of(4, 9, Reduction::cluster)), HasSubstr("a cluster of 9"));
  EXPECT_THAT(refusal(folding(add), rows_of(4, 2, Reduction::cluster).persistent()),
              HasSubstr("cannot be persistent"));
  for (const Reduction reduction : {Reduction::stream, Reduction::fill})
    EXPECT_THAT(refusal(sums_of_prefixes(), rows_of(1, 2, reduction)), HasSubstr("loops of one length"));
}

TEST(SplitErrors, RefuseEffectsThatEveryPartWouldRepeat) {
  for (const bool shared : {false, true}) {
    KernelBuilder builder("effects");
    const Tensor x = builder.input("x", f32, {M, K}), y = builder.output("y", f32, {M});
    const Tensor other = shared ? builder.shared("other", f32, {M}) : builder.output("other", f32, {M});
    write(other, zeros(f32, {M}));
    write(y, iterate(K, zeros(f32, {M}), [&](const Tile& carried) {
            const Tile earlier = read(other);
            write(other, sum(read(x), K));
            return carried + earlier;
          }));
    EXPECT_THAT(refusal(builder.finish(), rows_of(4, 2, Reduction::ordered)),
                HasSubstr(shared ? "hand something to a later step" : "would happen in every part"));
  }
}

}  // namespace
}  // namespace swell::test
