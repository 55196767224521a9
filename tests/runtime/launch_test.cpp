// What a launch refuses, and what it must not.

#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"
#include "doubling.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Launch : public testing::Test {
 protected:
  void launch(const Arguments& arguments) const {
    compile(kernel, schedule, options).launch(device, arguments);
  }
  std::string refusal(const Arguments& arguments) const {
    return error_of([&] { launch(arguments); });
  }
  std::string refusal(const TensorView& x_view, const TensorView& y_view) const {
    return refusal({{"x", x_view}, {"y", y_view}});
  }
  void allow_strides(int alignment_bytes) {
    options.arrays["x"] =
        options.arrays["y"] = {.dense = false, .unit_axis = 1, .alignment_bytes = alignment_bytes};
  }

  Device device = Device::open("cpu");
  Kernel kernel = doubling();
  Schedule schedule = small_tiles();
  CompileOptions options = {.target = "cpu"};
  Array x = counting({4, 8}), y = Array(f32, {4, 8});
};

TEST_F(Launch, NeedsExactlyTheKernelsTensors) {
  EXPECT_THAT(refusal({{"x", x}}), HasSubstr("'y' is missing"));
  EXPECT_THAT(refusal({{"x", x}, {"y", y}, {"z", x}}), HasSubstr("unknown tensor 'z'; the kernel has x, y"));
}

TEST_F(Launch, ChecksRankTypeAndAddress) {
  EXPECT_THAT(refusal(slice(x, 0, {32}), y), AllOf(HasSubstr("'x' has rank 1"), HasSubstr("[M, N]")));
  EXPECT_THAT(refusal(Array(f16, {4, 8}), y), HasSubstr("'x' is f16, but the kernel takes f32"));
  EXPECT_THAT(refusal(ArrayView{nullptr, f32, {4, 8}}, y), HasSubstr("null address"));
  EXPECT_THAT(refusal(ArrayView{&x.bytes()[1], f32, {4, 8}}, y),
              HasSubstr("no multiple of its elements' 4 bytes"));
}

TEST_F(Launch, ChecksSizesAgainstEachOtherAndTheCompiledCode) {
  EXPECT_THAT(refusal(x, slice(y, 0, {3, 8})), HasSubstr("M is 4 in 'x' but 3 in 'y'"));
  options.shape = {{N, 16}};
  EXPECT_THAT(refusal(x, y), HasSubstr("N is 8, but the kernel was compiled for N = 16"));
}

TEST_F(Launch, NamesABrokenAssumption) {
  schedule.assume(N % 256 == 0);
  EXPECT_THAT(refusal(x, y), AllOf(HasSubstr("N is 8"), HasSubstr("N % 256 == 0")));
}

TEST_F(Launch, ChecksStridesAndAlignmentAgainstTheCompiledCode) {
  const ArrayView out = slice(y, 0, {2, 4});
  EXPECT_THAT(refusal(slice(x, 0, {2, 4}, {8, 1}), out), HasSubstr("stride of 8 elements along axis 0"));
  EXPECT_THAT(refusal(slice(x, 1, {2, 4}), out), HasSubstr("'x' starts 4 bytes past a multiple of 16"));
  allow_strides(16);
  EXPECT_THAT(refusal(slice(x, 0, {2, 4}, {6, 1}), out), HasSubstr("stride of 24 bytes along axis 0"));
  EXPECT_THAT(refusal(slice(x, 0, {2, 4}, {0, 1}), out), HasSubstr("positive multiple of 16"));
  EXPECT_THAT(refusal(slice(x, 0, {2, 4}, {16, 2}), out), HasSubstr("stride of 2 elements along axis 1"));
}

TEST_F(Launch, RefusesWhatNoVariantCouldAddress) {
  allow_strides(4);
  const ArrayView out = slice(y, 0, {2, 4});
  EXPECT_THAT(refusal(slice(x, 8, {2, 4}, {-8, 1}), out), HasSubstr("negative stride -8"));
  EXPECT_THAT(refusal(slice(x, 0, {2, 4}, {1LL << 36, 1}), out), HasSubstr("below 2^36"));
  EXPECT_THAT(refusal(slice(x, 0, {1LL << 31, 0}), slice(y, 0, {1LL << 31, 0})),
              HasSubstr("M is 2147483648"));
  const Shape huge = {1 << 24, 1 << 24};
  EXPECT_THAT(refusal(slice(x, 0, huge), slice(y, 0, huge)), HasSubstr("more than 2147483647 workgroups"));
}

TEST_F(Launch, IgnoresStridesThatReachNothing) {
  launch({{"x", slice(x, 4, {1, 4}, {-7, 1})}, {"y", slice(y, 0, {1, 4}, {1LL << 40, 1})}});
  launch({{"x", ArrayView{nullptr, f32, {0, 8}, {-1, 3}}}, {"y", slice(y, 5, {0, 8})}});
  EXPECT_THAT(y.as<float>().first(6), ElementsAre(8, 10, 12, 14, 0, 0));
}

TEST_F(Launch, RefusesAnOutputThatOverlaps) {
  allow_strides(4);
  EXPECT_THAT(refusal(x, slice(y, 0, {4, 8}, {7, 1})), HasSubstr("'y' overlaps itself"));
  EXPECT_THAT(refusal(x, x), HasSubstr("'y' overlaps 'x'"));
  EXPECT_THAT(refusal(slice(x, 0, {4, 4}, {8, 1}), slice(x, 3, {4, 4}, {8, 1})),
              HasSubstr("'y' overlaps 'x'"));
}

TEST_F(Launch, TakesColumnSlicesOfOneArray) {
  allow_strides(4);
  launch({{"x", slice(x, 0, {4, 4}, {8, 1})}, {"y", slice(x, 4, {4, 4}, {8, 1})}});
  EXPECT_THAT(x.as<float>().last(8), ElementsAre(24, 25, 26, 27, 48, 50, 52, 54));
}

TEST_F(Launch, WorksInPlaceOnlyOnTheVerySameView) {
  kernel = doubling({.may_overlap = true});
  EXPECT_THAT(refusal(slice(x, 0, {2, 8}), slice(x, 8, {2, 8})), HasSubstr("the very same view"));
  launch({{"x", x}, {"y", x}});
  EXPECT_EQ(x.as<float>().back(), 62);
}

TEST_F(Launch, ChecksTheNumberAndShapesOfParts) {
  KernelBuilder builder("decode");
  const Tensor packed = builder.input("x", Packing{Format::mxfp4}, {M, N});
  write(builder.output("y", f32, {M, N}), cast(read(packed), f32));
  kernel = builder.finish();
  const PackedMatrix matrix = random_mxfp4(4, 64, 1, 120, 130);
  const Array out(f32, {4, 64});
  TensorView view = matrix;
  view.parts[1].shape = {4, 1};
  EXPECT_THAT(refusal(view, out), AllOf(HasSubstr("'x_scale' has the shape [4, 1]"), HasSubstr("[4, 2]")));
  view.parts.pop_back();
  EXPECT_THAT(refusal(view, out), HasSubstr("the kernel takes 2: x, x_scale"));
  launch({{"x", matrix}, {"y", out}});
  EXPECT_EQ(out.to_doubles(), dequantize(matrix).to_doubles());
}

TEST_F(Launch, NeedsADeviceOfTheKernelsTarget) {
  device = Device::open("sim:sm_90a");
  EXPECT_THAT(refusal(x, y),
              HasSubstr("compiled for cpu, but the device sim:sm_90a needs the target sm_90a"));
}

TEST_F(Launch, BadCompileOptionsAreNamed) {
  const auto with = [&](const CompileOptions& bad) {
    return error_of([&] { compile(kernel, schedule, bad); });
  };
  EXPECT_THAT(with({"gfx90a"}), HasSubstr("no target 'gfx90a'"));
  EXPECT_THAT(with({"cpu", {{Dim("K"), 1}}}), HasSubstr("no dimension K"));
  EXPECT_THAT(with({"cpu", {{M, 1}, {M, 2}}}), HasSubstr("M is given as both 1 and 2"));
  EXPECT_THAT(with({"cpu", {{M, -1}}}), HasSubstr("M is -1"));
  EXPECT_THAT(with({"cpu", {}, {{"z", {}}}}), HasSubstr("unknown array 'z'"));
  EXPECT_THAT(with({"cpu", {}, {{"x", {.alignment_bytes = 2}}}}), HasSubstr("a power of two from 4 to 16"));
  EXPECT_THAT(with({"cpu", {}, {{"x", {.dense = false, .unit_axis = 2}}}}), HasSubstr("it has 2 axes"));
}

}  // namespace
}  // namespace swell::test
