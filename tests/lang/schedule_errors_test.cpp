// Schedules that are refused, with the line of the directive.
#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/kernels.h"
#include "common/mistakes.h"

namespace swell::test {
namespace {

Schedule tiled() { return Schedule().tile({{M, 64}, {N, 64}, {K, 64}}); }

void compile_matmul(const Schedule& schedule) { compile(matmul(), schedule, {.shape = {{N, 64}, {K, 320}}}); }

/// Follows a chain of offsets, so that each step's read depends on the step before.
Kernel chaser() {
  KernelBuilder kernel("chase");
  const Tensor x = kernel.input("x", i32, {L, N});
  const Tiles last = repeat(0, 5, {zeros(i32, {})}, [&](const Index&, const Tiles& row) {
    return Tiles{max(named("links", read(x, {.at = {{L, Index(row[0])}}})), N)};
  });
  write(kernel.output("y", i32, {}), last[0]);
  return kernel.finish();
}
constexpr int kReductionLine = __LINE__ - 5;

TEST(ScheduleMistakes, NumbersHaveTheirRanges) {
  EXPECT_TRUE(refused([] { Schedule().tile({{M, 0}}); }, {"tile along M is 0"}));
  EXPECT_TRUE(refused([] { Schedule().waves({{N, -1}}); }, {"waves along N is -1"}));
  EXPECT_TRUE(refused([] { Schedule().stage({"a"}, {.ahead = -1}); }, {"`ahead` is -1"}));
  EXPECT_TRUE(refused([] { Schedule().persistent(0); }, {"each processor is 0"}));
  EXPECT_TRUE(refused([] { Schedule().assume(K % 8 == 1); }, {"K % n == 0"}));
}

TEST(ScheduleMistakes, NamesAreTheKernels) {
  EXPECT_TRUE(refused([] { compile_matmul(tiled().tile({{L, 8}})); }, {"no dimension L", "M, K, N"}));
  EXPECT_TRUE(refused([] { compile_matmul(tiled().stage({"w"})); }, {"\"w\" to stage"}));
  EXPECT_TRUE(refused([] { compile_matmul(tiled().cluster(K, 2)); }, {"K is not spread over workgroups"}));
}

TEST(ScheduleMistakes, AnAssumptionIsCheckedAgainstAKnownSize) {
  EXPECT_TRUE(refused([] { compile_matmul(tiled().assume(K % 128 == 0)); }, {"K is 320", "K % 128 == 0"}));
}

TEST(ScheduleMistakes, TheChipsLimitsAreNamed) {
  EXPECT_TRUE(refused([] { compile_matmul(tiled().waves({{M, 4}, {N, 16}})); }, {"64 waves", "32"}));
  EXPECT_TRUE(refused([] { compile_matmul(tiled().cluster(M, 16)); }, {"cluster of 16", "8"}));
  EXPECT_TRUE(refused([] { compile_matmul(tiled().waves({{M, 2}, {N, 2}})); },
                      {"M: tile 64, waves 2", "multiple of 4"}));
  EXPECT_TRUE(refused([] { compile_matmul(tiled().cut(K, 3)); }, {"64 elements of K", "3 pieces"}));
  EXPECT_TRUE(
      refused([] { compile_matmul(tiled().stage({"c"}).cut(M, 3)); }, {"64 along M", "3 equal pieces"}));
}

TEST(ScheduleMistakes, OnlyCopiesIntoSharedMemoryGoToProducers) {
  EXPECT_TRUE(
      refused([] { Schedule().stage({"a"}, {Memory::registers, 1, Role::producer}); }, {"registers"}));
  EXPECT_TRUE(refused([] { compile_matmul(tiled().stage({"c"}, {.ahead = 1})); }, {"c is an output"}));
  EXPECT_TRUE(refused(
      [] { compile(chaser(), Schedule().stage({"links"}, {.by = Role::producer}), {.shape = {{N, 64}}}); },
      {"\"links\" is computed"}));
}

TEST(ScheduleMistakes, NothingRunsAheadOfWhatItDependsOn) {
  const CompileOptions options = {.shape = {{N, 64}}};
  EXPECT_TRUE(refused([&] { compile(chaser(), Schedule().stage({"x"}, {Memory::registers, 1}), options); },
                      {"x cannot run ahead", "earlier steps"}));
  EXPECT_TRUE(refused([&] { compile(chaser(), Schedule().stage({"x"}, {.ahead = 1}), options); },
                      {"x cannot run ahead", "earlier steps"}));
  EXPECT_TRUE(refused([&] { compile(chaser(), Schedule().stage({"x"}, {.by = Role::producer}), options); },
                      {"producers cannot find what to copy"}, kReductionLine));
}

TEST(ScheduleMistakes, AnInputThatAnOutputMayOverlapIsNotStaged) {
  KernelBuilder kernel("in_place");
  write(kernel.output("y", f32, {N}, {.may_overlap = true}), read(kernel.input("x", f32, {N})));
  const Kernel in_place = kernel.finish();
  EXPECT_TRUE(refused([&] { compile(in_place, Schedule().tile({{N, 64}}).stage({"x"})); }, {"may overlap"}));
}

TEST(ScheduleText, ListsEachDirectiveOnceWithTheLastValueGiven) {
  const Schedule schedule = tiled()
                                .tile({{M, 128}})
                                .assume(K % 4 == 0)
                                .assume(K % 6 == 0)
                                .stage({"a"})
                                .stage({"a"}, {.ahead = 2, .by = Role::producer})
                                .cluster(M, 4)
                                .cluster(N, 2)
                                .persistent()
                                .linearize(false);
  EXPECT_EQ(to_string(schedule),
            "tile(K=64, M=128, N=64) assume(K%12) stage(a, shared, ahead=2, producer) cluster(N=2) "
            "persistent(1) linearize(off)");
}

TEST(ScheduleMistakes, AProductMustFitTheRegistersThatItsWavesLeave) {
  const Schedule wide = tiled().tile({{M, 256}, {N, 256}}).stage({"a", "b"}).assume(K % 8 == 0);
  for (const Schedule& crowded :
       {Schedule(wide).waves({{M, 16}}), Schedule(wide).waves({{M, 8}}).persistent(2)}) {
    EXPECT_THAT(
        error_of([&] { compile(matmul(), crowded); }),
        testing::ContainsRegex("kernels.cpp:[0-9]+: this mma needs 154 registers.*16 waves.*leave 128"));
  }
}

}  // namespace
}  // namespace swell::test
