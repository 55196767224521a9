#pragma once

#include "backend/direct/emitter.h"

// Integer arithmetic, in the scalar unit where no operand is in a vector register. A number is one word or
// two, the low one first. A boolean is a mask: a scalar pair with a bit for each lane.

namespace swell::backend::direct {

/// A shift uses only as many bits of its amount, which is one word, as the width needs.
enum class Alu : std::uint8_t {
  add,
  subtract,
  multiply,
  /// Of unsigned numbers.
  multiply_high,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  shift_right_signed,
  /// These four take one word.
  min_signed,
  min_unsigned,
  max_signed,
  max_unsigned,
};

enum class Relation : std::uint8_t { equal, not_equal, less, less_equal };

Operand compute(Emitter& out, Alu alu, Operand a, Operand b);
Operands compute_wide(Emitter& out, Alu alu, const Operands& a, const Operands& b);

/// A constant with as many words as `like`.
Operands number(std::uint64_t value, const Operands& like);

/// The low `bits` bits of a word, with zeros or their sign above them.
Operand extended(Emitter& out, const Operand& word, int bits, bool is_signed);

/// The bytes of `low` and `high` that `v_perm_b32`'s selector picks.
Operand permute(Emitter& out, Operand high, Operand low, std::uint32_t selector);

Operand compare(Emitter& out, Relation relation, bool is_signed, const Operands& a, const Operands& b);
/// `bit_and`, `bit_or` or `bit_xor` of masks.
Operand combine(Emitter& out, Alu alu, const Operand& a, const Operand& b);
Operand choose(Emitter& out, const Operand& mask, const Operand& if_true, const Operand& if_false);
Operands choose_wide(Emitter& out, const Operand& mask, const Operands& if_true, const Operands& if_false);

/// Words of ones where the number is negative; and the number, negated where `sign` has ones.
Operands sign_of(Emitter& out, const Operands& a);
Operands with_sign(Emitter& out, const Operands& a, const Operands& sign);

/// Toward zero, and 0 for a divisor of 0.
Operands divide(Emitter& out, bool is_signed, const Operands& a, const Operands& b);

}  // namespace swell::backend::direct
