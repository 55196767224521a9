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

TEST(WhileLoop, NeedsAScalarCondition) {
  const KernelBuilder kernel("wrong");
  EXPECT_THAT(error_of([] {
                repeat_while([](const Tiles& own) { return own[0] > 0; }, {zeros(i32, {N})}, std::identity());
              }),
              testing::HasSubstr("must be a scalar boolean"));
}

}  // namespace
}  // namespace swell::test
