// The 8-bit formats and their scales.

#include <gmock/gmock.h>

#include <cmath>

#include "common/errors.h"
#include "common/paths.h"
#include "swell/quantize.h"
#include "swell/safetensors.h"

namespace swell {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::int64_t kRows = 130, kColumns = 288;

/// Each row's block of 128 holds 1, -1/2, 1/4 and 0 in turn, times 448 and a power of two of its own.
Array stepped_matrix() {
  std::vector<double> values;
  for (int row = 0; row < kRows; ++row) {
    for (int k = 0; k < kColumns; ++k)
      values.push_back(std::ldexp(std::array{448.0, -224.0, 112.0, 0.0}.at(k % 4), row % 3 + k / 128));
  }
  return Array::from_doubles(f32, {kRows, kColumns}, values);
}

TEST(Fp8, EachScaleTakesTheLargestThatItCoversToTheFormatsLargest) {
  const Array numbers = stepped_matrix();
  const auto scales = [&](Scaling scaling, const Shape& shape) {
    const PackedMatrix matrix = quantize(numbers.view(), Format::e4m3, scaling);
    EXPECT_TRUE(dequantize(matrix) == numbers) << to_string(scaling);
    EXPECT_EQ(matrix.part("_scale").shape(), shape);
    return matrix.part("_scale").to_doubles();
  };
  EXPECT_THAT(scales(Scaling::tensor, {1}), ElementsAre(16));
  EXPECT_THAT(scales(Scaling::block128, {2, 3}), ElementsAre(4, 8, 16, 4, 8, 16));
  const std::vector<double> by_row = scales(Scaling::row, {kRows});
  const std::vector<double> by_block = scales(Scaling::row_block128, {kRows, 3});
  for (int i = 0; i < kRows * 3; ++i) {
    EXPECT_EQ(by_row[i / 3], 4 << (i / 3 % 3));
    EXPECT_EQ(by_block[i], 1 << (i / 3 % 3 + i % 3));
  }
}

TEST(Fp8, ScalesIgnoreWhatIsNotFiniteAndAreNeverZero) {
  const Array numbers = Array::from_doubles(f32, {3, 2}, std::vector<double>{0, 0, NAN, 480, 1e-44, 0});
  const PackedMatrix matrix = quantize(numbers.view(), Format::e4m3fnuz, Scaling::row);
  EXPECT_THAT(matrix.part("_scale").to_doubles(), ElementsAre(1, 2, 0x1p-126));
  EXPECT_THAT(dequantize(matrix).to_doubles(), ElementsAre(0, 0, testing::IsNan(), 480, 0, 0));
}

TEST(Fp8, Mxfp8FollowsEachScaleRule) {
  const auto first_of = [](double largest, ScaleRule rule) {
    const Array block = Array::from_doubles(f32, {1, 32}, std::vector(32, largest));
    const PackedMatrix matrix = quantize(block.view(), Format::mxfp8, rule);
    return std::pair(matrix.part("_scale").to_doubles()[0], dequantize(matrix).to_doubles()[0]);
  };
  using Result = std::pair<double, double>;
  EXPECT_EQ(first_of(448, ScaleRule::rceil), Result(127, 448));
  EXPECT_EQ(first_of(-480, ScaleRule::floor), Result(127, -448));
  EXPECT_EQ(first_of(480, ScaleRule::rceil), Result(128, 480));
  EXPECT_EQ(first_of(480, ScaleRule::even), Result(127, 448));
  EXPECT_EQ(first_of(496, ScaleRule::even), Result(128, 512));
  EXPECT_EQ(first_of(1, ScaleRule::floor), Result(119, 1));
  EXPECT_THAT(first_of(INFINITY, ScaleRule::floor), testing::Pair(255, testing::IsNan()));
}

TEST(Fp8, EveryPackingSurvivesPackingSavingAndLoading) {
  const Array numbers = stepped_matrix();
  std::vector<PackedMatrix> matrices = {quantize(numbers.view(), Format::mxfp8)};
  for (const Scaling scaling :
       {Scaling::none, Scaling::tensor, Scaling::row, Scaling::row_block128, Scaling::block128})
    matrices.push_back(quantize(numbers.view(), Format::e5m2, scaling));
  const test::ScratchFolder folder;
  for (const PackedMatrix& matrix : matrices) {
    for (const DataLayout layout : {DataLayout::row_major, DataLayout::shuffled, DataLayout::k_major}) {
      const PackedMatrix packed = pack(matrix, layout, ScaleLayout::shuffled);
      EXPECT_EQ(packed.packing().scale_layout == ScaleLayout::shuffled, is_mx(matrix.packing().format));
      SafetensorsWriter writer;
      writer.add("b", packed);
      writer.write(folder.file("b"));
      EXPECT_TRUE(SafetensorsFile(folder.file("b")).load_packed("b") == packed);
      EXPECT_TRUE(unpack(packed) == matrix);
      EXPECT_TRUE(dequantize(packed) == dequantize(matrix));
    }
  }
}

TEST(Fp8, WrapTakesBytesAndColumnsOfScalesButNoTransposedOnes) {
  const Array bytes = Array::from_doubles(u8, {2, 300}, std::vector<double>(600, 0x38));
  const Array column = Array::from_doubles(f32, {2, 1}, std::vector<double>{3, 5});
  const std::vector<double> values = dequantize(wrap({.format = Format::e4m3fnuz, .scaling = Scaling::row}, 2,
                                                     300, bytes.view(), column.view()))
                                         .to_doubles();
  EXPECT_EQ(std::pair(values.front(), values.back()), std::pair(1.5, 2.5));
  const auto refusal = [&](Format format, const Array& scales) {
    return error_of([&] {
      wrap({.format = format, .scaling = Scaling::row_block128}, 2, 300, bytes.view(), scales.view());
    });
  };
  EXPECT_THAT(refusal(Format::e4m3, Array(f32, {3, 2})), HasSubstr("must be f32 [2, 3]"));
  EXPECT_THAT(refusal(Format::e4m3, Array(u8, {2, 3})), HasSubstr("must be f32 [2, 3]"));
  EXPECT_THAT(refusal(Format::bf16, column), HasSubstr("is for e4m3, e5m2 and e4m3fnuz, not bf16"));
}

TEST(Fp8, NativeIsShuffledOnAmdButForSixteenBits) {
  const Array numbers(f32, {1, 32});
  for (const char* target : {"gfx950", "gfx942"}) {
    EXPECT_EQ(native_scale_layout(target), ScaleLayout::shuffled);
    EXPECT_EQ(native_layout(target, quantize(numbers.view(), Format::f16)), DataLayout::row_major);
    for (const Format format : {Format::e4m3, Format::mxfp8, Format::mxfp4})
      EXPECT_EQ(native_layout(target, quantize(numbers.view(), format)), DataLayout::shuffled);
  }
}

}  // namespace
}  // namespace swell
