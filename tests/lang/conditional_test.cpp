// While loops, with the functions and rearrangements that tests/python covers in depth.

#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

SWELL_DEVICE_SUITE(WhileLoops);
SWELL_ON_AMD_EMULATORS(WhileLoops);

Tile halved(const Tile& value) { return floor(value * 0.5); }

TEST_P(WhileLoops, HalveATileUntilItIsSmall) {
  KernelBuilder kernel("halve");
  const Tiles last =
      repeat_while([](const Tiles& own) { return max(own[0], N) > 9; }, {read(kernel.input("x", f32, {N}))},
                   [](const Tiles& own) { return Tiles{halved(own[0])}; });
  write(kernel.output("y", f32, {N}), slice(last[0], {{N, extent(N) - 1 - local_position(N)}}));
  const Array y = poisoned(f32, {7});
  run(kernel.finish(), Schedule().tile({{N, 4}}),
      {{"x", vector_of(f32, {70, -3, 9, 20, 1, 2, 3})}, {"y", y}});
  EXPECT_TRUE(same_bits(y, vector_of(f32, {2, 1, -1, 8, 3, 2, 1})));
}

TEST(WhileLoop, ThatNeverEndsIsStoppedAtItsLine) {
  KernelBuilder kernel("endless");
  const Tiles last =
      repeat_while([](const Tiles& own) { return own[0] > 0; }, {read(kernel.input("x", f32, {}))},
                   [](const Tiles& own) { return Tiles{sqrt(own[0])}; });
  write(kernel.output("y", f32, {}), last[0]);
  const Kernel endless = kernel.finish();
  const Array x = Array::from_doubles(f32, {}, std::vector{2.0}), y = poisoned(f32, {});
  for (const char* device : {"cpu", "sim:sm_90a"}) {
    EXPECT_THAT(
        [&] { run(Device::open(device), endless, Schedule(), {{"x", x}, {"y", y}}); },
        testing::ThrowsMessage<Error>(testing::ContainsRegex("conditional_test.cpp:[0-9]+: .*never to end")));
  }
}

TEST(WhileLoop, NeedsAScalarCondition) {
  const KernelBuilder kernel("wrong");
  EXPECT_THAT(error_of([] {
                repeat_while([](const Tiles& own) { return own[0] > 0; }, {zeros(i32, {N})}, std::identity());
              }),
              testing::HasSubstr("must be a scalar boolean"));
}

}  // namespace
}  // namespace swell::test
