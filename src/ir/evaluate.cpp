#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "formats/numbers.h"
#include "support/error.h"

namespace swell::ir {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The NaN that f32 arithmetic gives, as on NVIDIA's GPUs.
constexpr std::uint32_t kF32Nan = 0x7FFF'FFFF;

int bit_width(Scalar type) { return type == Scalar::boolean ? 1 : byte_size(type) * 8; }

std::uint64_t all_bits(Scalar type) { return ~std::uint64_t{0} >> (64 - bit_width(type)); }

std::uint64_t largest_integer(Scalar type) { return all_bits(type) >> (is_signed_integer(type) ? 1 : 0); }

std::uint64_t smallest_integer(Scalar type) { return all_bits(type) - largest_integer(type); }

[[noreturn]] void undefined(Opcode code, Scalar type) {
  internal_error(fmt::format("{} has no value on {}", info(code).name, to_string(type)));
}

std::uint64_t rounded(Scalar type, double value) {
  return type == Scalar::f32 && std::isnan(value) ? kF32Nan : encode_float(type, value);
}

template <class Number>
bool holds(Opcode code, Number a, Number b) {
  if (code == Opcode::equal) return a == b;
  if (code == Opcode::not_equal) return a != b;
  return code == Opcode::less ? a < b : a <= b;
}

bool compare(Opcode code, Scalar type, std::uint64_t a, std::uint64_t b) {
  if (is_float(type)) return holds(code, decode_number(type, a), decode_number(type, b));
  return is_signed_integer(type) ? holds(code, to_integer(type, a), to_integer(type, b)) : holds(code, a, b);
}

double float_minimum(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return a + b;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

// A double has more than twice the digits of the narrower types, so rounding it again changes nothing.
double float_arithmetic(Opcode code, Scalar type, double a, double b) {
  switch (code) {
    case Opcode::add: return a + b;
    case Opcode::subtract: return a - b;
    case Opcode::multiply: return a * b;
    case Opcode::divide: return a / b;
    case Opcode::minimum: return float_minimum(a, b);
    case Opcode::maximum: return -float_minimum(-a, -b);
    case Opcode::negate: return -a;
    case Opcode::absolute: return std::abs(a);
    case Opcode::square_root: return std::sqrt(a);
    case Opcode::exp2: return std::exp2(a);
    case Opcode::exp2_normal: return a < -126 ? 0 : std::exp2(a);
    case Opcode::log2: return std::log2(a);
    case Opcode::reciprocal: return 1 / a;
    default: undefined(code, type);
  }
}

std::uint64_t quotient(Scalar type, std::uint64_t a, std::uint64_t b) {
  if (b == 0) return 0;
  if (!is_signed_integer(type)) return a / b;
  // The least number over -1 wraps, where the host's division would trap.
  return to_integer(type, b) == -1 ? 0 - a : to_integer(type, a) / to_integer(type, b);
}

/// Bits above the type's width may be set.
std::uint64_t integer_arithmetic(Opcode code, Scalar type, std::uint64_t a, std::uint64_t b) {
  switch (code) {
    case Opcode::add: return a + b;
    case Opcode::subtract: return a - b;
    case Opcode::multiply: return a * b;
    case Opcode::divide: return quotient(type, a, b);
    case Opcode::remainder: return a - quotient(type, a, b) * b;
    case Opcode::minimum: return compare(Opcode::less, type, a, b) ? a : b;
    case Opcode::maximum: return compare(Opcode::less, type, a, b) ? b : a;
    case Opcode::bit_and: return a & b;
    case Opcode::bit_or: return a | b;
    case Opcode::bit_xor: return a ^ b;
    case Opcode::shift_left: return b < 64 ? a << b : 0;
    case Opcode::shift_right:
      if (is_signed_integer(type)) return to_integer(type, a) >> std::min<std::uint64_t>(b, 63);
      return b < 64 ? a >> b : 0;
    case Opcode::negate: return 0 - a;
    case Opcode::absolute: return compare(Opcode::less, type, a, 0) ? 0 - a : a;
    default: undefined(code, type);
  }
}

std::uint64_t float_to_integer(Scalar type, double value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = is_signed_integer(type);
  const double limit = std::ldexp(1.0, bit_width(type) - (is_signed ? 1 : 0));
  if (value >= limit) return largest_integer(type);
  if (value <= (is_signed ? -limit : 0)) return smallest_integer(type);
  return is_signed ? from_integer(type, static_cast<std::int64_t>(value)) : static_cast<std::uint64_t>(value);
}

std::uint64_t integer_to_float(Scalar to, Scalar from, std::uint64_t bits) {
  const bool negative = compare(Opcode::less, from, bits, 0);
  std::uint64_t magnitude = negative ? (0 - bits) & all_bits(from) : bits;
  // Digits that a double cannot hold become one sticky bit, so that only the last step rounds.
  const int excess = static_cast<int>(std::bit_width(magnitude)) - std::numeric_limits<double>::digits;
  if (excess > 0 && to != Scalar::f64) {
    const std::uint64_t unit = std::uint64_t{1} << excess;
    if (magnitude % unit != 0) magnitude = (magnitude - magnitude % unit) | unit;
  }
  const auto value = static_cast<double>(magnitude);
  return encode_float(to, negative ? -value : value);
}

std::uint64_t convert(Scalar to, Scalar from, std::uint64_t bits) {
  if (to == Scalar::boolean) return decode_number(from, bits) != 0 ? 1 : 0;
  if (!is_float(from)) {
    return is_float(to) ? integer_to_float(to, from, bits) : from_integer(to, to_integer(from, bits));
  }
  const double value = decode_number(from, bits);
  return is_float(to) ? rounded(to, value) : float_to_integer(to, value);
}

}  // namespace

std::uint64_t evaluate(Opcode code, Scalar result_type, Scalar operand_type,
                       std::span<const std::uint64_t> operands) {
  ensure(!operands.empty(), "an operation is evaluated without operands");
  const std::uint64_t a = operands.front(), b = operands.back();
  switch (code) {
    case Opcode::select: return a != 0 ? operands[1] : b;
    case Opcode::multiply_add: {
      const auto number = [&](int i) {
        return std::bit_cast<float>(static_cast<std::uint32_t>(operands[i]));
      };
      return rounded(Scalar::f32, std::fma(number(0), number(1), number(2)));
    }
    case Opcode::permute_bytes: {
      std::uint64_t word = 0;
      for (int i = 0; i < 4; ++i) word |= ((a | operands[1] << 32) >> 8 * (b >> 4 * i & 7) & 0xFF) << 8 * i;
      return word;
    }
    case Opcode::cast: return convert(result_type, operand_type, a);
    case Opcode::bitcast: return a;
    case Opcode::equal:
    case Opcode::not_equal:
    case Opcode::less:
    case Opcode::less_equal: return compare(code, operand_type, a, b) ? 1 : 0;
    default: break;
  }
  if (!is_float(result_type)) return integer_arithmetic(code, result_type, a, b) & all_bits(result_type);
  const double left = decode_number(result_type, a), right = decode_number(result_type, b);
  return rounded(result_type, float_arithmetic(code, result_type, left, right));
}

std::int64_t to_integer(Scalar type, std::uint64_t bits) {
  if (!is_signed_integer(type)) return static_cast<std::int64_t>(bits & all_bits(type));
  const int unused = 64 - bit_width(type);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::uint64_t from_integer(Scalar type, std::int64_t value) {
  return static_cast<std::uint64_t>(value) & all_bits(type);
}

std::uint64_t identity_of(Opcode combine, Scalar type) {
  switch (combine) {
    case Opcode::add: return 0;
    case Opcode::minimum: return is_float(type) ? encode_float(type, kInfinity) : largest_integer(type);
    case Opcode::maximum: return is_float(type) ? encode_float(type, -kInfinity) : smallest_integer(type);
    default: undefined(combine, type);
  }
}

}  // namespace swell::ir
