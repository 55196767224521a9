// Arithmetic on single words, and masks.
#include "backend/direct/integers.h"

#include <algorithm>
#include <array>
#include <bit>

namespace swell::backend::direct {
namespace {

using Word = std::uint32_t;
using Signed = std::int32_t;

struct Row {
  const char *scalar, *vector;
  Word (*fold)(Word, Word);
};

/// In the order of Alu.
constexpr auto kRows = std::to_array<Row>({
    {"s_add_i32", "v_add_u32", [](Word a, Word b) { return a + b; }},
    {"s_sub_i32", "v_sub_u32", [](Word a, Word b) { return a - b; }},
    {"s_mul_i32", "v_mul_lo_u32", [](Word a, Word b) { return a * b; }},
    {"s_mul_hi_u32", "v_mul_hi_u32", [](Word a, Word b) -> Word { return std::uint64_t{a} * b >> 32; }},
    {"s_and_b32", "v_and_b32", [](Word a, Word b) { return a & b; }},
    {"s_or_b32", "v_or_b32", [](Word a, Word b) { return a | b; }},
    {"s_xor_b32", "v_xor_b32", [](Word a, Word b) { return a ^ b; }},
    {"s_lshl_b32", "v_lshlrev_b32", [](Word a, Word b) { return a << b % 32; }},
    {"s_lshr_b32", "v_lshrrev_b32", [](Word a, Word b) { return a >> b % 32; }},
    {"s_ashr_i32", "v_ashrrev_i32", [](Word a, Word b) -> Word { return static_cast<Signed>(a) >> b % 32; }},
    {"s_min_i32", "v_min_i32", [](Word a, Word b) -> Word { return std::min<Signed>(a, b); }},
    {"s_min_u32", "v_min_u32", [](Word a, Word b) { return std::min(a, b); }},
    {"s_max_i32", "v_max_i32", [](Word a, Word b) -> Word { return std::max<Signed>(a, b); }},
    {"s_max_u32", "v_max_u32", [](Word a, Word b) { return std::max(a, b); }},
});

bool is_shift(Alu alu) { return alu >= Alu::shift_left && alu <= Alu::shift_right_signed; }

/// The word that a vector shift by a constant took, and that amount.
std::optional<std::pair<Operand, Word>> shifted(const Emitter& out, const Operand& word, const char* name) {
  const std::optional<Operands> sources = out.made_by(word, name);
  if (!sources || !sources->front().is_constant()) return std::nullopt;
  return std::pair(sources->back(), sources->front().bits % 32);
}

std::optional<Operand> with_constant(Emitter& out, Alu alu, const Operand& a, Word b) {
  const bool is_low_mask = std::has_single_bit(b + 1) || b == ~0U;
  const auto right = shifted(out, a, "v_lshrrev_b32");
  switch (alu) {
    case Alu::multiply:
      if (std::has_single_bit(b)) return compute(out, Alu::shift_left, a, constant(std::countr_zero(b)));
      if (b == ~0U) return compute(out, Alu::subtract, constant(0), a);
      [[fallthrough]];
    case Alu::multiply_high: return b == 0 ? std::optional(constant(0)) : std::nullopt;
    case Alu::bit_and:
      if (b == 0) return constant(0);
      if (is_low_mask && out.significant_bits(a) <= std::popcount(b)) return a;
      if (!is_low_mask || !right) return std::nullopt;
      return out.vector("v_bfe_u32", {right->first, constant(right->second), constant(std::popcount(b))});
    case Alu::shift_left:
      if (right && right->second == b) return compute(out, Alu::bit_and, right->first, constant(~0U << b));
      [[fallthrough]];
    default: return b == 0 && alu < Alu::min_signed ? std::optional(a) : std::nullopt;
  }
}

/// A sum or a union that takes in the instruction before it.
std::optional<Operand> fused(Emitter& out, Alu alu, const Operand& a, const Operand& b) {
  for (const char* name : {"v_sub_u32", "s_sub_i32"}) {
    const std::optional<Operands> difference = alu == Alu::add ? out.made_by(b, name) : std::nullopt;
    if (difference && difference->front().is(0)) return compute(out, Alu::subtract, a, difference->back());
  }
  const auto left = shifted(out, b, "v_lshlrev_b32");
  if (!left || (a.is_constant() && !is_inline(a.bits))) return std::nullopt;
  return out.vector(alu == Alu::add ? "v_lshl_add_u32" : "v_lshl_or_b32",
                    {left->first, constant(left->second), a});
}

int bits_of_result(const Emitter& out, Alu alu, const Operand& a, const Operand& b) {
  const int left = out.significant_bits(a), right = out.significant_bits(b);
  const int amount = static_cast<int>(b.bits % 32);
  switch (alu) {
    case Alu::add: return std::max(left, right) + 1;
    case Alu::multiply: return left + right;
    case Alu::bit_and: return std::min(left, right);
    case Alu::bit_or:
    case Alu::bit_xor: return std::max(left, right);
    case Alu::shift_left: return b.is_constant() ? left + amount : 32;
    case Alu::shift_right: return b.is_constant() ? left - amount : left;
    default: return 32;
  }
}

Operand select_word(Emitter& out, Alu alu, const Operand& a, const Operand& b) {
  if (const auto simpler = b.is_constant() ? with_constant(out, alu, a, b.bits) : std::nullopt)
    return *simpler;
  if (alu == Alu::add || alu == Alu::bit_or) {
    if (const auto one = fused(out, alu, a, b)) return *one;
    if (const auto one = fused(out, alu, b, a)) return *one;
  }
  const Row& row = kRows[static_cast<int>(alu)];
  if (!a.is_per_lane() && !b.is_per_lane()) return out.scalar(row.scalar, {a, b});
  if (alu == Alu::multiply && std::max(out.significant_bits(a), out.significant_bits(b)) <= 24)
    return out.vector("v_mul_u32_u24", {a, b});
  return out.vector(row.vector, is_shift(alu) ? Operands{b, a} : Operands{a, b});
}

}  // namespace

Operand compute(Emitter& out, Alu alu, Operand a, Operand b) {
  if (a.is_constant() && b.is_constant()) return constant(kRows[static_cast<int>(alu)].fold(a.bits, b.bits));
  if (a.is_constant() && alu != Alu::subtract && !is_shift(alu)) std::swap(a, b);
  if (alu == Alu::shift_right_signed && out.significant_bits(a) < 32) alu = Alu::shift_right;
  return out.with_bits(select_word(out, alu, a, b), bits_of_result(out, alu, a, b));
}

Operand extended(Emitter& out, const Operand& word, int bits, bool is_signed) {
  if (bits >= 32 || out.significant_bits(word) < bits) return word;
  if (!is_signed) return compute(out, Alu::bit_and, word, constant((1U << bits) - 1));
  if (word.is_per_lane()) return out.vector("v_bfe_i32", {word, constant(0), constant(bits)});
  return compute(out, Alu::shift_right_signed, compute(out, Alu::shift_left, word, constant(32 - bits)),
                 constant(32 - bits));
}

Operand permute(Emitter& out, Operand high, Operand low, std::uint32_t selector) {
  // A selector's bytes 0 to 3 pick from the low word and 4 to 7 from the high one.
  for (const Word base : {0U, 4U}) {
    Operand& word = base == 0 ? low : high;
    const auto right = shifted(out, word, "v_lshrrev_b32");
    Word moved = selector;
    bool stays_inside = right && right->second % 8 == 0;
    for (int shift = 0; stays_inside && shift < 32; shift += 8) {
      const Word byte = (selector >> shift & 0xFF) - base;
      if (byte >= 4) continue;
      stays_inside = byte + right->second / 8 < 4;
      moved += right->second / 8 << shift;
    }
    if (!stays_inside) continue;
    word = right->first;
    selector = moved;
  }
  return out.vector("v_perm_b32", {out.in_vector(high), out.in_vector(low), constant(selector)});
}

Operand combine(Emitter& out, Alu alu, const Operand& a, const Operand& b) {
  if (a.is_constant() && b.is_constant())
    return constant(kRows[static_cast<int>(alu)].fold(a.bits, b.bits), 2);
  const Operand mask = out.fresh(File::scalar, 2);
  out.add(make(alu == Alu::bit_and  ? "s_and_b64"
               : alu == Alu::bit_or ? "s_or_b64"
                                    : "s_xor_b64",
               {mask}, {a, b}));
  if (out.is_uniform(a) && out.is_uniform(b)) out.set_uniform(mask);
  return mask;
}

Operand choose(Emitter& out, const Operand& mask, const Operand& if_true, const Operand& if_false) {
  if (mask.is_constant() || if_true == if_false) return mask.is(0) ? if_false : if_true;
  const int bits = std::max(out.significant_bits(if_true), out.significant_bits(if_false));
  if (!out.is_uniform(mask) || if_true.is_per_lane() || if_false.is_per_lane())
    return out.with_bits(out.vector("v_cndmask_b32", {if_false, if_true, mask}), bits);
  const Operands sources = out.scalar_sources({if_true, if_false, kScc});
  const Operand result = out.fresh(File::scalar);
  out.test(mask);
  out.add(make("s_cselect_b32", {result}, sources));
  return out.with_bits(result, bits);
}

}  // namespace swell::backend::direct
