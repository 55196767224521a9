#include "formats/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "formats/half.h"
#include "support/error.h"

namespace swell {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A float type with a sign, an exponent and a fraction. Codes leave out the sign bit.
struct SmallFloat {
  int fraction_bits;
  int bias;
  std::uint64_t sign_bit;
  std::uint64_t largest_code;
  /// The code of a finite value too large for the type, and of an infinite one.
  std::uint64_t overflow_code;
  std::uint64_t infinity_code;
  /// Equal to `sign_bit` where NaN takes the place of -0.
  std::uint64_t nan_bits;
};

constexpr SmallFloat kF16 = {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7C00, 0x7FFF};
constexpr SmallFloat kBf16 = {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7F80, 0x7FFF};
constexpr SmallFloat kE4m3 = {3, 7, 0x80, 0x7E, 0x7E, 0x7E, 0x7F};
constexpr SmallFloat kE5m2 = {2, 15, 0x80, 0x7B, 0x7B, 0x7C, 0x7F};
constexpr SmallFloat kE4m3fnuz = {3, 8, 0x80, 0x7F, 0x7F, 0x7F, 0x80};

constexpr int kDoubleFractionBits = 52;
constexpr int kDoubleBias = 1023;

double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + kDoubleBias) << kDoubleFractionBits);
}

int exponent_of(double magnitude) {
  return static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> kDoubleFractionBits) - kDoubleBias;
}

double decode(const SmallFloat& type, std::uint64_t bits) {
  if (bits == type.nan_bits) return kNan;
  const std::uint64_t code = bits & (type.sign_bit - 1);
  const double sign = (bits & type.sign_bit) != 0 ? -1 : 1;
  if (code > type.largest_code) return code == type.infinity_code ? sign * kInfinity : kNan;
  const int binade = std::max(static_cast<int>(code >> type.fraction_bits), 1);
  const std::uint64_t steps = code - (static_cast<std::uint64_t>(binade - 1) << type.fraction_bits);
  return sign * static_cast<double>(steps) * power_of_two(binade - type.bias - type.fraction_bits);
}

std::uint64_t encode_magnitude(const SmallFloat& type, double magnitude) {
  if (std::isinf(magnitude)) return type.infinity_code;
  // Subnormals share the lowest binade's step. Rounding up out of a binade carries into the exponent.
  const int binade = std::max(exponent_of(magnitude) + type.bias, 1);
  const double steps = std::rint(magnitude * power_of_two(type.bias + type.fraction_bits - binade));
  const std::uint64_t code =
      (static_cast<std::uint64_t>(binade - 1) << type.fraction_bits) + static_cast<std::uint64_t>(steps);
  return code > type.largest_code ? type.overflow_code : code;
}

std::uint64_t encode(const SmallFloat& type, double value) {
  if (std::isnan(value)) return type.nan_bits;
  const std::uint64_t code = encode_magnitude(type, std::abs(value));
  const std::uint64_t bits = std::signbit(value) ? code | type.sign_bit : code;
  return bits == type.nan_bits ? 0 : bits;
}

constexpr int kE8m0Bias = 127;
constexpr int kE8m0Nan = 255;

double decode_e8m0(int byte) { return byte == kE8m0Nan ? kNan : power_of_two(byte - kE8m0Bias); }

std::uint64_t encode_e8m0(double value) {
  if (std::isnan(value) || value < 0) return kE8m0Nan;
  const double clamped = std::clamp(value, decode_e8m0(0), decode_e8m0(kE8m0Nan - 1));
  const int below = exponent_of(clamped) + kE8m0Bias;
  const double midpoint = 1.5 * decode_e8m0(below);
  return clamped > midpoint || (clamped == midpoint && below % 2 == 1) ? below + 1 : below;
}

}  // namespace

double decode_number(Scalar type, std::uint64_t bits) {
  const auto byte = static_cast<std::uint8_t>(bits);
  switch (type) {
    case Scalar::boolean: return byte != 0 ? 1 : 0;
    case Scalar::u8: return byte;
    case Scalar::i8: return static_cast<std::int8_t>(bits);
    case Scalar::u16: return static_cast<std::uint16_t>(bits);
    case Scalar::i16: return static_cast<std::int16_t>(bits);
    case Scalar::u32: return static_cast<std::uint32_t>(bits);
    case Scalar::i32: return static_cast<std::int32_t>(bits);
    case Scalar::u64: return static_cast<double>(bits);
    case Scalar::i64: return static_cast<double>(static_cast<std::int64_t>(bits));
    case Scalar::f16: return f16_to_f32(static_cast<std::uint16_t>(bits));
    case Scalar::bf16: return bf16_to_f32(static_cast<std::uint16_t>(bits));
    case Scalar::f32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case Scalar::f64: return std::bit_cast<double>(bits);
    case Scalar::e4m3: return decode(kE4m3, byte);
    case Scalar::e5m2: return decode(kE5m2, byte);
    case Scalar::e4m3fnuz: return decode(kE4m3fnuz, byte);
    case Scalar::e8m0: return decode_e8m0(byte);
  }
  internal_error("unknown scalar type");
}

std::uint64_t encode_float(Scalar type, double value) {
  switch (type) {
    case Scalar::f16: return encode(kF16, value);
    case Scalar::bf16: return encode(kBf16, value);
    case Scalar::f32: return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    case Scalar::f64: return std::bit_cast<std::uint64_t>(value);
    case Scalar::e4m3: return encode(kE4m3, value);
    case Scalar::e5m2: return encode(kE5m2, value);
    case Scalar::e4m3fnuz: return encode(kE4m3fnuz, value);
    case Scalar::e8m0: return encode_e8m0(value);
    default: internal_error("encode_float was given an integer type");
  }
}

}  // namespace swell
