#pragma once

#include <cstdint>
#include <string_view>

#include "sim/amd/wave.h"

namespace swell::sim::amd {

/// How an instruction understands some bits.
struct Type {
  /// `pair` is two 16-bit floats that the operation takes apart itself.
  enum class Kind : std::uint8_t { unsigned_integer, signed_integer, pair, ieee, bf16, fp8, bf8, fp4 };

  Kind kind = Kind::unsigned_integer;
  int bits = 0;

  bool is_float() const { return kind >= Kind::ieee; }
};

/// A type as mnemonics spell it: "b32", "i16", "f64", "bf16", "fp8".
Type parse_type(std::string_view name);

/// What a wave's MODE register and its chip say about floats.
struct FloatMode {
  std::uint32_t mode = 0xF0;
  bool fnuz = false;

  bool keeps_subnormal_inputs(Type type) const { return field(mode, type.bits == 32 ? 4 : 6, 1) != 0; }
  bool keeps_subnormal_results(Type type) const { return field(mode, type.bits == 32 ? 5 : 7, 1) != 0; }
  /// FP16_OVFL: too large an f16 or 8-bit result becomes the largest finite one.
  bool saturates() const { return field(mode, 23, 1) != 0; }
};

double decode(Type type, std::uint64_t bits, FloatMode mode);
/// Rounds to nearest, ties to even.
std::uint64_t encode(Type type, double value, FloatMode mode);

/// `value`, or a zero of its sign if it is subnormal in an IEEE type of so many bits.
double flush(double value, int bits);

/// Turns a constant operand into the integer that holds its bits as a `type`.
Operand resolve_constant(Operand operand, Type type);

}  // namespace swell::sim::amd
