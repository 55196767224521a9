#include "sim/amd/numbers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "formats/numbers.h"

namespace swell::sim::amd {
namespace {

using Kind = Type::Kind;

constexpr std::array kFp4 = {0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0};

Scalar scalar_of(Type type) {
  if (type.kind == Kind::bf16) return Scalar::bf16;
  return type.bits == 16 ? Scalar::f16 : type.bits == 32 ? Scalar::f32 : Scalar::f64;
}

/// One of the four 8-bit floats.
struct Byte {
  int fraction_bits, bias;
  std::uint64_t largest, overflow, nan;
};

Byte byte_of(Type type, bool fnuz) {
  if (type.kind == Kind::fp8) return fnuz ? Byte{3, 8, 0x7F, 0x80, 0x80} : Byte{3, 7, 0x7E, 0x7F, 0x7F};
  return fnuz ? Byte{2, 16, 0x7F, 0x80, 0x80} : Byte{2, 15, 0x7B, 0x7C, 0x7F};
}

double decode_byte(const Byte& format, std::uint64_t bits) {
  const std::uint64_t code = bits & 0x7F;
  const double sign = bits == code ? 1 : -1;
  if (bits == format.nan) return NAN;
  if (code > format.largest) return code == format.overflow && code != format.nan ? sign * INFINITY : NAN;
  const int exponent = std::max<int>(code >> format.fraction_bits, 1);
  return sign * std::ldexp(code - ((exponent - 1) << format.fraction_bits),
                           exponent - format.bias - format.fraction_bits);
}

std::uint64_t encode_byte(const Byte& format, double value, bool saturates) {
  const std::uint64_t sign = std::signbit(value) ? 0x80 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? format.nan : format.overflow);
  const int exponent = value == 0 ? 1 : std::max(std::ilogb(value) + format.bias, 1);
  const double steps = std::rint(std::ldexp(std::abs(value), format.bias + format.fraction_bits - exponent));
  const std::uint64_t code = ((exponent - 1) << format.fraction_bits) + static_cast<std::uint64_t>(steps);
  if (code > format.largest) return sign | (saturates ? format.largest : format.overflow);
  return (sign | code) == format.nan ? 0 : sign | code;
}

std::uint64_t encode_fp4(double value) {
  std::uint64_t code = 0;
  while (code + 1 < kFp4.size()) {
    const double midpoint = (kFp4[code] + kFp4[code + 1]) / 2;
    if (std::abs(value) < midpoint || (std::abs(value) == midpoint && code % 2 == 0)) break;
    ++code;
  }
  return code | (std::signbit(value) ? 8 : 0);
}

}  // namespace

Type parse_type(std::string_view name) {
  if (name == "bf16") return {Kind::bf16, 16};
  if (name == "fp8") return {Kind::fp8, 8};
  if (name == "bf8") return {Kind::bf8, 8};
  if (name == "fp4") return {Kind::fp4, 4};
  if (name == "pair") return {Kind::pair, 32};
  const Kind kind = name[0] == 'f'   ? Kind::ieee
                    : name[0] == 'i' ? Kind::signed_integer
                                     : Kind::unsigned_integer;
  return {kind, static_cast<int>(parse_integer(name.substr(1)))};
}

double flush(double value, int bits) {
  const double least_normal = bits == 16 ? 0x1p-14 : bits == 32 ? 0x1p-126 : 0x1p-1022;
  return std::abs(value) < least_normal ? std::copysign(0.0, value) : value;
}

double decode(Type type, std::uint64_t bits, FloatMode mode) {
  if (type.kind == Kind::fp4) return (bits & 8) != 0 ? -kFp4[bits & 7] : kFp4[bits & 7];
  if (type.bits == 8) return decode_byte(byte_of(type, mode.fnuz), bits);
  const double value = type.bits == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                                       : decode_number(scalar_of(type), bits);
  return type.kind == Kind::bf16 || mode.keeps_subnormal_inputs(type) ? value : flush(value, type.bits);
}

std::uint64_t encode(Type type, double value, FloatMode mode) {
  constexpr double kLargestF16 = 65504;
  if (type.kind == Kind::fp4) return encode_fp4(value);
  if (type.bits == 8) return encode_byte(byte_of(type, mode.fnuz), value, mode.saturates());
  if (type.kind == Kind::ieee) {
    if (!mode.keeps_subnormal_results(type)) value = flush(value, type.bits);
    if (type.bits == 16 && mode.saturates() && std::isfinite(value))
      value = std::clamp(value, -kLargestF16, kLargestF16);
  }
  return encode_float(scalar_of(type), value);
}

Operand resolve_constant(Operand operand, Type type) {
  if (operand.kind == Operand::Kind::inline_real) {
    if (type.kind == Kind::pair || type.kind == Kind::bf16 || type.bits < 16)
      throw Unsupported{"a float constant here"};
    const bool wide = !type.is_float() && type.bits < 32;
    operand.integer =
        static_cast<std::int64_t>(encode_float(wide ? Scalar::f32 : scalar_of(type), operand.real));
  } else if (operand.kind == Operand::Kind::literal && type.bits == 64) {
    // A literal has 32 bits.
    if (type.is_float())
      operand.integer = static_cast<std::int64_t>(static_cast<std::uint64_t>(operand.integer) << 32);
    if (type.kind == Kind::signed_integer) operand.integer = sign_extend(operand.integer, 32);
  }
  return operand;
}

}  // namespace swell::sim::amd
