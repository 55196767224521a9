#include "swell/quantize.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "common/errors.h"

namespace swell {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Values = std::vector<double>;

constexpr std::array kRules = {ScaleRule::floor, ScaleRule::rceil, ScaleRule::even};
constexpr std::array<double, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};

/// One block that starts with `values`.
PackedMatrix quantize_block(Values values, ScaleRule rule = ScaleRule::floor, Scalar type = f32) {
  values.resize(32);
  return quantize(Array::from_doubles(type, {1, 32}, values).view(), Format::mxfp4, rule);
}

int scale_of(const PackedMatrix& block) { return block.part("_scale").as<std::uint8_t>()[0]; }

Values first_values(const PackedMatrix& block, int count) {
  Values values = dequantize(block, Scalar::f64).to_doubles();
  values.resize(count);
  return values;
}

/// The first scale under which the largest magnitude stays below the rule's limit.
int reference_scale(double largest, ScaleRule rule) {
  for (int scale = 0; scale < 254; ++scale) {
    const double element = largest / std::pow(2.0, scale - 127);
    if (rule == ScaleRule::rceil ? element <= 6 : element < (rule == ScaleRule::even ? 7 : 8)) return scale;
  }
  return 254;
}

int reference_code(double element) {
  int best = 0;
  for (int code = 1; code < 8; ++code) {
    const double gain =
        std::abs(std::abs(element) - kMagnitudes[best]) - std::abs(std::abs(element) - kMagnitudes[code]);
    if (gain > 0 || (gain == 0 && code % 2 == 0)) best = code;
  }
  return std::signbit(element) ? best + 8 : best;
}

TEST(Quantize, TiesGoToTheEvenCode) {
  const PackedMatrix block =
      quantize_block({0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, std::nextafter(0.25F, 1.0F), -2.5});
  EXPECT_EQ(scale_of(block), 127);
  EXPECT_THAT(first_values(block, 9), ElementsAre(0, 1, 1, 2, 2, 4, 4, 0.5, -2));
}

TEST(Quantize, DoublesAreRoundedOnce) {
  EXPECT_THAT(first_values(quantize_block({4, 0.25 + 1e-12}, ScaleRule::floor, Scalar::f64), 2),
              ElementsAre(4, 0.5));
}

TEST(Quantize, EachRuleChoosesItsOwnScale) {
  const auto scales_for = [](double largest) {
    std::array<int, 3> scales = {};
    std::ranges::transform(kRules, scales.begin(),
                           [&](ScaleRule rule) { return scale_of(quantize_block({largest}, rule)); });
    return scales;
  };
  EXPECT_THAT(scales_for(6), ElementsAre(127, 127, 127));
  EXPECT_THAT(scales_for(6.5), ElementsAre(127, 128, 127));
  EXPECT_THAT(scales_for(-7), ElementsAre(127, 128, 128));
  EXPECT_THAT(scales_for(7.99), ElementsAre(127, 128, 128));
  EXPECT_THAT(scales_for(0), ElementsAre(0, 0, 0));
  EXPECT_THAT(scales_for(std::numeric_limits<float>::denorm_min()), ElementsAre(0, 0, 0));
  EXPECT_THAT(scales_for(std::numeric_limits<float>::max()), ElementsAre(252, 253, 253));
  EXPECT_THAT(first_values(quantize_block({7}, ScaleRule::floor), 1), ElementsAre(6));
  EXPECT_THAT(first_values(quantize_block({7}, ScaleRule::rceil), 1), ElementsAre(8));
}

TEST(Quantize, ANanOrAnInfinityMakesItsBlockNanAndNoOther) {
  for (const double special : {std::nan(""), -std::numeric_limits<double>::infinity()}) {
    Values values(64, 1);
    values[5] = special;
    const PackedMatrix matrix = quantize(Array::from_doubles(bf16, {1, 64}, values).view(), Format::mxfp4);
    EXPECT_THAT(matrix.part("_scale").to_doubles(), ElementsAre(255, 125));
    const Values decoded = dequantize(matrix).to_doubles();
    EXPECT_TRUE(std::isnan(decoded[0]));
    EXPECT_EQ(decoded[32], 1);
  }
}

RC_GTEST_PROP(Quantize, MatchesASearchOverScalesAndCodes, (std::uint32_t seed)) {
  std::mt19937 random(seed);
  const Scalar type = std::array{f16, bf16, f32, Scalar::f64}[random() % 4];
  const ScaleRule rule = kRules[random() % 3];
  constexpr int kBlocks = 6;
  Values values;
  for (int block = 0; block < kBlocks; ++block) {
    // Sixteenths hit ties often. The exponents reach from subnormals to the largest numbers.
    const int exponent =
        type == f16 ? static_cast<int>(random() % 36) - 28 : static_cast<int>(random() % 265) - 145;
    const int range = 1 + static_cast<int>(random() % 128);
    for (int i = 0; i < 32; ++i)
      values.push_back(std::ldexp(static_cast<int>(random() % (2 * range + 1)) - range, exponent));
  }
  const Array input = Array::from_doubles(type, {2, kBlocks * 16}, values);
  values = input.to_doubles();

  const PackedMatrix matrix = quantize(input.view(), Format::mxfp4, rule);
  const Values decoded = dequantize(matrix, Scalar::f64).to_doubles();
  for (int block = 0; block < kBlocks; ++block) {
    double largest = 0;
    for (int i = 32 * block; i < 32 * block + 32; ++i) largest = std::max(largest, std::abs(values[i]));
    const int scale = reference_scale(largest, rule);
    RC_ASSERT(matrix.part("_scale").as<std::uint8_t>()[block] == scale);
    const double factor = std::pow(2.0, scale - 127);
    for (int i = 32 * block; i < 32 * block + 32; ++i) {
      const int code = reference_code(values[i] / factor);
      RC_ASSERT((matrix.part("").as<std::uint8_t>()[i / 2] >> i % 2 * 4 & 15) == code);
      RC_ASSERT(decoded[i] == std::copysign(kMagnitudes[code % 8] * factor, values[i]));
    }
  }
}

TEST(Quantize, ALargeStridedMatrixOfExactValuesSurvives) {
  constexpr int kRows = 301;
  constexpr int kColumns = 1024;
  Values values;
  for (int i = 0; i < kRows * 2 * kColumns; ++i)
    values.push_back(std::ldexp(kMagnitudes[i * 3 % 8], i / 32 % 41 - 20));
  const Array wide = Array::from_doubles(bf16, {kRows, 2 * kColumns}, values);
  const ArrayView left_half = {wide.view().data, bf16, {kRows, kColumns}, {2 * kColumns, 1}};
  EXPECT_TRUE(dequantize(quantize(left_half, Format::mxfp4), bf16) == Array(left_half));
}

TEST(Quantize, FormatsWithoutScalesAreRounded) {
  const PackedMatrix matrix =
      quantize(Array::from_doubles(f32, {1, 3}, Values{257, 259, -1}).view(), Format::bf16);
  EXPECT_EQ(matrix.part("").type(), bf16);
  EXPECT_THAT(dequantize(matrix).to_doubles(), ElementsAre(256, 260, -1));
}

TEST(Quantize, AnEmptyMatrixStaysEmpty) {
  EXPECT_EQ(dequantize(quantize(Array(f32, {0, 64}).view(), Format::mxfp4)).shape(), (Shape{0, 64}));
  EXPECT_EQ(dequantize(quantize(Array(f32, {5, 0}).view(), Format::mxfp4)).shape(), (Shape{5, 0}));
}

TEST(Quantize, RefusesWhatIsNoMatrixOfWholeBlocks) {
  const auto refusal = [](const Array& array) {
    return error_of([&] { quantize(array.view(), Format::mxfp4); });
  };
  EXPECT_THAT(refusal(Array(f32, {2, 33})), HasSubstr("multiple of 32 numbers, but this matrix is 2 x 33"));
  EXPECT_THAT(refusal(Array(f32, {32})), HasSubstr("but got f32 [32]"));
  EXPECT_THAT(refusal(Array(u8, {2, 32})), HasSubstr("but got u8 [2, 32]"));
  EXPECT_EQ(error_of([] { parse_scale_rule("ceil"); }),
            "unknown scale rule 'ceil'; the choices are floor, rceil, even; did you mean 'rceil'?");
}

}  // namespace
}  // namespace swell
