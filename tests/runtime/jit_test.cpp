#include <gmock/gmock.h>

#include <thread>

#include "common/errors.h"
#include "doubling.h"

namespace swell::test {
namespace {

TEST(Jit, CompilesOnceForEachSizeThatIsNotDynamic) {
  const Device device = Device::open("cpu");
  const JitKernel kernel(doubling(), small_tiles(), {.dynamic = {M}});
  for (const std::int64_t columns : {8, 5, 8}) {
    for (std::int64_t rows = 1; rows < 10; ++rows) {
      const Array y(f32, {rows, columns});
      kernel.launch(device, {{"x", counting({rows, columns})}, {"y", y}});
      EXPECT_EQ(y.as<float>().back(), 2 * (rows * columns - 1));
    }
  }
  EXPECT_EQ(kernel.compile_count(), 2);
}

TEST(Jit, TakesAnyStridesAndAlignment) {
  const Array memory = counting({400});
  for (const char* name : {"auto", "cpu", "sim:sm_90a"}) {
    const Device device = Device::open(name);
    for (const ArrayView& x :
         {slice(memory, 0, {5, 6}), slice(memory, 1, {5, 6}), slice(memory, 4, {5, 6}, {8, 1}),
          slice(memory, 2, {5, 6}, {7, 1}), slice(memory, 0, {5, 6}, {1, 12}),
          slice(memory, 0, {5, 6}, {0, 1}), slice(memory, 3, {5, 6}, {40, 3}),
          slice(memory, 0, {5, 6}, {0, 0}), slice(memory, 0, {5, 1}, {8, 9})}) {
      const Array y(f32, x.shape);
      run(device, doubling(), small_tiles(), {{"x", x}, {"y", y}});
      std::vector<double> want = Array(x).to_doubles();
      for (double& number : want) number *= 2;
      EXPECT_EQ(y.to_doubles(), want) << name << ", strides " << to_string(x.strides);
    }
  }
}

TEST(Jit, ThreadsShareAVariant) {
  const Device device = Device::open("cpu");
  const JitKernel kernel(doubling(), small_tiles());
  const Array x = counting({9, 8});
  const std::vector<Array> outputs(4, Array(f32, {9, 8}));
  std::vector<std::jthread> threads;
  threads.reserve(outputs.size());
  for (const Array& y : outputs) threads.emplace_back([&] { kernel.launch(device, {{"x", x}, {"y", y}}); });
  threads.clear();
  for (const Array& y : outputs) EXPECT_EQ(y.as<float>().back(), 142);
  EXPECT_EQ(kernel.compile_count(), 1);
}

TEST(Jit, AnUnknownDynamicDimensionIsRefused) {
  EXPECT_THAT(error_of([] { const JitKernel kernel(doubling(), small_tiles(), {.dynamic = {Dim("K")}}); }),
              testing::HasSubstr("unknown dimension 'K'"));
}

}  // namespace
}  // namespace swell::test
