#include "formats/numbers.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "formats/half.h"

namespace swell {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct Definition {
  Scalar type;
  int fraction_bits;
  int bias;
  double largest;
};

const std::vector<Definition> kDefinitions = {
    {Scalar::f16, 10, 15, 65504}, {Scalar::bf16, 7, 127, 0x1.FEp127}, {Scalar::e4m3, 3, 7, 448},
    {Scalar::e5m2, 2, 15, 57344}, {Scalar::e4m3fnuz, 3, 8, 240},
};

/// The finite values that are not negative, by code: counted out in steps, as the standards define them.
std::vector<double> values_of(const Definition& definition) {
  std::vector<double> values;
  double step = std::pow(2.0, 1 - definition.bias - definition.fraction_bits);
  double value = 0;
  while (value <= definition.largest) {
    values.push_back(value);
    if (value == step * std::pow(2.0, definition.fraction_bits + 1)) step *= 2;
    value += step;
  }
  return values;
}

std::uint64_t sign_bit(Scalar type) { return byte_size(type) == 1 ? 0x80 : 0x8000; }

TEST(Numbers, EveryFiniteCodeConvertsBothWays) {
  for (const Definition& definition : kDefinitions) {
    const Scalar type = definition.type;
    const std::vector<double> values = values_of(definition);
    for (std::uint64_t code = 1; code < values.size(); ++code) {
      ASSERT_EQ(decode_number(type, code), values[code]) << to_string(type);
      ASSERT_EQ(decode_number(type, code | sign_bit(type)), -values[code]) << to_string(type);
      ASSERT_EQ(encode_float(type, values[code]), code) << to_string(type);
      ASSERT_EQ(encode_float(type, -values[code]), code | sign_bit(type)) << to_string(type);
    }
    for (std::uint64_t code = values.size(); code < sign_bit(type); ++code) {
      ASSERT_FALSE(std::isfinite(decode_number(type, code))) << to_string(type) << " " << code;
    }
  }
}

TEST(Numbers, EveryMidpointRoundsToEvenAndItsNeighboursRoundOnce) {
  for (const Definition& definition : kDefinitions) {
    const std::vector<double> values = values_of(definition);
    for (std::uint64_t code = 0; code + 1 < values.size(); ++code) {
      const double midpoint = (values[code] + values[code + 1]) / 2;
      ASSERT_EQ(encode_float(definition.type, midpoint), code + code % 2) << midpoint;
      ASSERT_EQ(encode_float(definition.type, std::nextafter(midpoint, 0)), code) << midpoint;
      ASSERT_EQ(encode_float(definition.type, std::nextafter(midpoint, kInfinity)), code + 1) << midpoint;
    }
  }
}

TEST(Numbers, WideFloatsOverflowAndEightBitOnesSaturate) {
  EXPECT_EQ(encode_float(Scalar::f16, 65519.9), 0x7BFF);
  EXPECT_EQ(encode_float(Scalar::f16, 65520), 0x7C00);
  EXPECT_EQ(encode_float(Scalar::bf16, -1e300), 0xFF80);
  EXPECT_EQ(encode_float(Scalar::f32, 1e300), 0x7F80'0000);
  EXPECT_EQ(encode_float(Scalar::e4m3, 465), 0x7E);
  EXPECT_EQ(encode_float(Scalar::e4m3, -kInfinity), 0xFE);
  EXPECT_EQ(encode_float(Scalar::e4m3fnuz, 1e9), 0x7F);
  EXPECT_EQ(encode_float(Scalar::e5m2, 1e9), 0x7B);
  EXPECT_EQ(decode_number(Scalar::e5m2, encode_float(Scalar::e5m2, -kInfinity)), -kInfinity);
}

TEST(Numbers, NanStaysNan) {
  for (const Scalar type :
       {f16, bf16, f32, Scalar::f64, Scalar::e4m3, Scalar::e5m2, Scalar::e4m3fnuz, Scalar::e8m0}) {
    EXPECT_TRUE(std::isnan(decode_number(type, encode_float(type, kNan)))) << to_string(type);
  }
}

TEST(Numbers, TheTwoFp8DialectsDiffer) {
  EXPECT_EQ(decode_number(Scalar::e4m3, 0x38), 1);
  EXPECT_EQ(decode_number(Scalar::e4m3fnuz, 0x38), 0.5);
  EXPECT_EQ(encode_float(Scalar::e4m3, -1e-9), 0x80);
  EXPECT_EQ(encode_float(Scalar::e4m3fnuz, -1e-9), 0x00);
  EXPECT_TRUE(std::isnan(decode_number(Scalar::e4m3fnuz, 0x80)));
}

TEST(Numbers, ScaleBytesArePowersOfTwo) {
  for (int byte = 0; byte < 255; ++byte) {
    EXPECT_EQ(decode_number(Scalar::e8m0, byte), std::pow(2.0, byte - 127));
    EXPECT_EQ(encode_float(Scalar::e8m0, std::pow(2.0, byte - 127)), byte);
  }
  EXPECT_EQ(encode_float(Scalar::e8m0, 1.5), 128);
  EXPECT_EQ(encode_float(Scalar::e8m0, 3), 128);
  EXPECT_EQ(encode_float(Scalar::e8m0, 0), 0);
  EXPECT_EQ(encode_float(Scalar::e8m0, kInfinity), 254);
  EXPECT_EQ(encode_float(Scalar::e8m0, -1), 255);
}

TEST(Numbers, IntegersTakeTheirSignFromTheirOwnWidth) {
  EXPECT_EQ(decode_number(Scalar::i8, 0x1FF), -1);
  EXPECT_EQ(decode_number(Scalar::u16, 0x1'FFFF), 65535);
  EXPECT_EQ(decode_number(Scalar::i32, 0x8000'0000), -2147483648.0);
  EXPECT_EQ(decode_number(Scalar::u64, 1ULL << 63), 0x1p63);
}

TEST(Numbers, TheFastHalfConversionsAgreeAroundEveryTie) {
  // Every f32 whose low 12 bits are 0, and its two neighbours: all values and ties of both types.
  for (std::uint32_t high = 0; high < 1U << 20; ++high) {
    for (const std::uint32_t bits : {(high << 12) - 1, high << 12, (high << 12) + 1}) {
      const auto value = std::bit_cast<float>(bits);
      if (f32_to_f16(value) != encode_float(f16, value) || f32_to_bf16(value) != encode_float(bf16, value)) {
        FAIL() << "f32 bits " << std::hex << bits;
      }
    }
  }
}

}  // namespace
}  // namespace swell
