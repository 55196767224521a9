// Random kernels under plain schedules, so that nearly all of them reach AMD's back end.
#include "common/devices.h"
#include "common/kernels.h"
#include "random_kernel.h"

namespace swell::test {
namespace {

class RandomKernels : public DeviceTest {};
SWELL_ON_AMD_EMULATORS(RandomKernels);

Schedule plain_schedule(Dice& dice, const Trial& trial) {
  const int waves = dice.pick({1, 2, 4});
  Schedule schedule = Schedule().waves({{M, waves}});
  for (const Dim& dim : {M, N, K})
    schedule.tile({{dim, trial.has_products ? dice.pick({16, 32}) : dice.pick({1, 3, 8, 12, 16, 32})}});
  if (trial.has_products) schedule.tile({{M, 16 * waves}});
  for (const auto& [name, tensor] : trial.inputs) {
    if (dice.one_in(2))
      schedule.stage({name}, {dice.one_in(3) ? Memory::registers : Memory::shared, dice.below(3)});
  }
  return schedule;
}

/// For a longer search, --gtest_shuffle with --gtest_repeat takes other seeds each time.
TEST_P(RandomKernels, AgreeWithCpu) {
  constexpr int kCount = 16;
  const int round = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  const int first = (2 * round + (GetParam() == "sim:gfx942" ? 1 : 0)) * kCount;
  int compiled = 0;
  for (int seed = first; seed < first + kCount; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Dice dice(seed);
    std::vector<Array> inputs;
    const Trial trial = random_kernel(dice, dice.one_in(2), inputs);
    if (try_schedule(dice, trial, plain_schedule(dice, trial), device())) ++compiled;
  }
  EXPECT_GE(4 * compiled, 3 * kCount);
}

}  // namespace
}  // namespace swell::test
