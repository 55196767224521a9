// A random case is refused with a reason, or it gives the bits that `cpu` gives. docs/testing.md has the
// variables that make a longer search of this.
#include <fmt/format.h>

#include <chrono>
#include <cstring>
#include <set>

#include "backend/llvm/toolchain.h"
#include "common/devices.h"
#include "search.h"

namespace swell::test {
namespace {

std::int64_t setting(const char* name, std::int64_t otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::stoll(value) : otherwise;
}

/// Not a DeviceTest, since only the worker may open the GPU.
class Random : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam().starts_with("sim:gfx") && !amdgpu::has_toolchain())
      GTEST_SKIP() << "This test needs the LLVM component.";
    const Verdict simplest = search_.run(Choices());
    if (simplest.kind == Verdict::Kind::no_device && std::getenv("SWELL_REQUIRE_GPU") == nullptr)
      GTEST_SKIP() << "This test needs a GPU, and there is none: " << simplest.message;
    ASSERT_EQ(simplest.kind, Verdict::Kind::same) << simplest.message;
  }

  /// Only the first fault of each kind is shrunk, and none that would take a minute for each attempt.
  void report(std::int64_t seed, const std::string& message) {
    ADD_FAILURE() << "seed " << seed << ": " << message;
    const bool is_new = gists_.insert(gist_of(message)).second;
    const bool shrinks = is_new && message != Worker::kEndless;
    const Choices choices =
        search_.shrink(search_.choices_of(seed), message, shrinks ? setting("SWELL_RANDOM_SHRINK", 600) : 0);
    if (is_new)
      fmt::print("{}{}\n", search_.describe(choices), shrinks ? search_.run(choices).message : message);
    fmt::print("SWELL_RANDOM_REPLAY={} build/bin/test_random --gtest_filter='*/{}'\n", to_string(choices),
               device_label({GetParam(), 0}));
    std::fflush(stdout);
  }

  Search search_{GetParam()};
  std::set<std::string> gists_;
};
INSTANTIATE_TEST_SUITE_P(, Random,
                         testing::Values("cpu", "sim:sm_90a", "cuda", "sim:gfx950 llvm", "sim:gfx950 direct",
                                         "sim:gfx942 llvm", "sim:gfx942 direct"),
                         device_label);

TEST_P(Random, CasesAgreeWithCpu) {
  if (const char* replay = std::getenv("SWELL_RANDOM_REPLAY")) {
    const bool is_seed = *replay != '\0' && std::strchr(replay, '=') == nullptr;
    const Choices choices = is_seed ? search_.choices_of(std::stoll(replay)) : parse_choices(replay);
    fmt::print("{}", search_.describe(choices));
    std::fflush(stdout);
    const Verdict verdict = search_.run(choices);
    EXPECT_EQ(verdict.kind, Verdict::Kind::same) << verdict.message;
    return;
  }
  const std::int64_t slice = GetParam().ends_with("llvm") || GetParam() == "cpu" ? 40 : 90;
  const std::int64_t first = setting("SWELL_RANDOM_SEED", 0), count = setting("SWELL_RANDOM_COUNT", slice);
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::seconds(setting("SWELL_RANDOM_SECONDS", 1 << 30));
  std::map<Verdict::Kind, int> counts;
  std::map<std::string, std::pair<int, std::string>> refusals;
  std::int64_t seed = first;
  const auto print_counts = [&] {
    fmt::print("{}, seeds {} to {}: {} compared, {} refused, {} faults\n", GetParam(), first, seed - 1,
               counts[Verdict::Kind::same], counts[Verdict::Kind::refused], counts[Verdict::Kind::fault]);
    std::fflush(stdout);
  };
  for (; seed < first + count && std::chrono::steady_clock::now() < deadline; ++seed) {
    if (seed > first && (seed - first) % 25 == 0 && count > slice) print_counts();
    const Verdict verdict = search_.run(seed);
    ++counts[verdict.kind];
    ASSERT_NE(verdict.kind, Verdict::Kind::no_device) << verdict.message;
    if (verdict.kind == Verdict::Kind::fault) report(seed, verdict.message);
    if (verdict.kind != Verdict::Kind::refused) continue;
    auto& [times, example] = refusals[gist_of(verdict.message)];
    if (times++ == 0) example = fmt::format("seed {}: {}", seed, verdict.message);
  }
  for (const auto& [gist, refusal] : refusals)
    fmt::print("{:5} refused as {}\n", refusal.first, refusal.second);
  print_counts();
  // A compiler that refused everything would have no faults.
  if (seed - first < slice) return;
  EXPECT_GE(3 * counts[Verdict::Kind::same], 2 * (seed - first));
}

}  // namespace
}  // namespace swell::test
