#include "backend/direct/floats.h"

#include <bit>

#include "backend/direct/integers.h"
#include "support/error.h"

namespace swell::backend::direct {
namespace {

using ir::Opcode;

constexpr std::uint32_t kSign = 0x80000000, kQuietNan = 0x7FC00000;
/// For `v_cmp_class`: both zeros, and positive infinity.
constexpr std::uint32_t kZeroOrInfinity = 0x260;

Operand real(float value) { return constant(std::bit_cast<std::uint32_t>(value)); }

Operand minus(Emitter& out, const Operand& a) {
  Operand negated = out.in_vector(a);
  negated.negated = true;
  return negated;
}

Operand fma(Emitter& out, const Operand& a, const Operand& b, const Operand& c) {
  return out.vector("v_fma_f32", {a, b, c});
}

Operand times_two_to(Emitter& out, const Operand& a, const Operand& mask, int exponent) {
  return out.vector("v_ldexp_f32", {a, choose(out, mask, constant(exponent), constant(0))});
}

/// CDNA4 ISA, `v_div_scale_f32`: Newton's steps on operands that are scaled clear of the subnormals.
Operand quotient(Emitter& out, const Operand& a, const Operand& b) {
  const Operand bottom = out.fresh(File::vector), top = out.fresh(File::vector),
                scaled = out.fresh(File::vector);
  out.add(make("v_div_scale_f32", {bottom, kVcc}, {b, b, a}));
  out.add(make("v_div_scale_f32", {top, kVcc}, {a, b, a}));
  const Operand rough = out.vector("v_rcp_f32", {bottom}), against = minus(out, bottom);
  const Operand inverse = fma(out, fma(out, against, rough, real(1)), rough, rough);
  const Operand first = out.vector("v_mul_f32", {top, inverse});
  const Operand second = fma(out, fma(out, against, first, top), inverse, first);
  out.add(make("v_div_fmas_f32", {scaled}, {fma(out, against, second, top), inverse, second, hidden(kVcc)}));
  return out.vector("v_div_fixup_f32", {scaled, b, a});
}

/// The hardware's root is within one unit, so the residuals of its neighbours pick the nearest.
Operand square_root(Emitter& out, const Operand& a) {
  const Operand is_tiny = out.compare_lanes("v_cmp_lt_f32", a, real(0x1p-96F));
  const Operand x = times_two_to(out, a, is_tiny, 32), rough = out.vector("v_sqrt_f32", {x});
  const Operand below = compute(out, Alu::add, rough, constant(~0U)),
                above = compute(out, Alu::add, rough, constant(1));
  const auto residual = [&](const char* relation, const Operand& neighbour) {
    return out.compare_lanes(relation, fma(out, minus(out, neighbour), rough, x), real(0));
  };
  const Operand lower = choose(out, residual("v_cmp_le_f32", below), below, rough);
  const Operand root =
      times_two_to(out, choose(out, residual("v_cmp_gt_f32", above), above, lower), is_tiny, -16);
  return choose(out, out.compare_lanes("v_cmp_class_f32", x, constant(kZeroOrInfinity)), x, root);
}

/// The hardware's own know no subnormals, so those are scaled.
Operand transcendental(Emitter& out, Opcode code, const Operand& a) {
  if (code == Opcode::reciprocal) {
    const Operand inverse = out.vector("v_rcp_f32", {out.vector("v_frexp_mant_f32", {a})});
    return out.vector("v_ldexp_f32", {inverse, compute(out, Alu::subtract, constant(0),
                                                       out.vector("v_frexp_exp_i32_f32", {a}))});
  }
  const Operand is_tiny = out.compare_lanes("v_cmp_lt_f32", a, real(code == Opcode::exp2 ? -126 : 0x1p-126F));
  const Operand shift = choose(out, is_tiny, real(code == Opcode::exp2 ? 64 : 32), real(0));
  if (code == Opcode::exp2)
    return times_two_to(out, out.vector("v_exp_f32", {out.vector("v_add_f32", {a, shift})}), is_tiny, -64);
  return out.vector("v_sub_f32", {out.vector("v_log_f32", {times_two_to(out, a, is_tiny, 32)}), shift});
}

Operand extreme(Emitter& out, bool is_least, const Operand& a, const Operand& b) {
  if (out.is_gfx950()) return out.vector(is_least ? "v_minimum3_f32" : "v_maximum3_f32", {a, b, b});
  const Operand ordered = out.compare_lanes("v_cmp_o_f32", a, b);
  return choose(out, ordered, out.vector(is_least ? "v_min_f32" : "v_max_f32", {a, b}), constant(kQuietNan));
}

/// In the word's high half.
Operand rounded_to_bf16(Emitter& out, const Operand& a) {
  const Operand is_nan = out.compare_lanes("v_cmp_u_f32", a, a);
  const Operand odd = out.vector("v_bfe_u32", {a, constant(16), constant(1)});
  return choose(out, is_nan, compute(out, Alu::bit_or, a, constant(kQuietNan)),
                out.vector("v_add3_u32", {odd, a, constant(0x7FFF)}));
}

}  // namespace

Operand compute_float(Emitter& out, Opcode code, const Operand& a, const Operand& b) {
  switch (code) {
    case Opcode::add: return out.vector("v_add_f32", {a, b});
    case Opcode::subtract: return out.vector("v_sub_f32", {a, b});
    case Opcode::multiply: return out.vector("v_mul_f32", {a, b});
    case Opcode::divide: return quotient(out, out.in_vector(a), out.in_vector(b));
    case Opcode::minimum:
    case Opcode::maximum: return extreme(out, code == Opcode::minimum, a, b);
    case Opcode::equal: return out.compare_lanes("v_cmp_eq_f32", a, b);
    case Opcode::not_equal: return out.compare_lanes("v_cmp_neq_f32", a, b);
    case Opcode::less: return out.compare_lanes("v_cmp_lt_f32", a, b);
    case Opcode::less_equal: return out.compare_lanes("v_cmp_le_f32", a, b);
    case Opcode::square_root: return square_root(out, a);
    case Opcode::exp2_normal: return out.vector("v_exp_f32", {a});
    case Opcode::exp2:
    case Opcode::log2:
    case Opcode::reciprocal: return transcendental(out, code, a);
    default: internal_error("a float operation has no instruction");
  }
}

Operand widened(Emitter& out, Scalar type, const Operand& word, int half) {
  if (type == Scalar::f32) return word;
  if (type == Scalar::bf16)
    return half == 0 ? compute(out, Alu::shift_left, word, constant(16))
                     : compute(out, Alu::bit_and, word, constant(0xFFFF0000));
  return out.vector("v_cvt_f32_f16",
                    {out.in_vector(compute(out, Alu::shift_right, word, constant(16 * half)))});
}

Operand narrowed(Emitter& out, Scalar type, const Operands& reals) {
  if (type == Scalar::f32) return reals[0];
  if (out.is_gfx950() && (type == Scalar::bf16 || reals.size() == 2))
    return out.vector(type == Scalar::bf16 ? "v_cvt_pk_bf16_f32" : "v_cvt_pk_f16_f32",
                      {reals[0], reals.back()});
  Operands halves;
  for (const Operand& each : reals) {
    halves.push_back(type == Scalar::f16
                         ? out.vector("v_cvt_f16_f32", {each})
                         : compute(out, Alu::shift_right, rounded_to_bf16(out, each), constant(16)));
  }
  return halves.size() == 1 ? halves[0] : permute(out, halves[1], halves[0], 0x05040100);
}

Operand integer_to_float(Emitter& out, const Operands& words, bool is_signed, Scalar to) {
  if (words.size() == 1 && (to != Scalar::bf16 || out.significant_bits(words[0]) <= 24))
    return out.vector(is_signed ? "v_cvt_f32_i32" : "v_cvt_f32_u32", words);
  // The magnitude is moved to the top. What will be cut off leaves a sticky bit, so only one step rounds.
  const Operands sign = is_signed ? sign_of(out, words) : number(0, words),
                 size = with_sign(out, words, sign);
  const auto zeros_in = [&](const Operand& word) {
    return compute(out, Alu::min_unsigned, out.vector("v_ffbh_u32", {word}), constant(32));
  };
  Operand zeros = zeros_in(size.back());
  if (words.size() == 2) {
    zeros = choose(out, compare(out, Relation::equal, false, {size[1]}, {constant(0)}),
                   compute(out, Alu::add, zeros_in(size[0]), constant(32)), zeros);
  }
  const Operands top = compute_wide(out, Alu::shift_left, size, {zeros});
  const std::uint32_t last = to == Scalar::bf16 ? 0x100 : 1;
  const Operand lost = compute(out, Alu::bit_or, compute(out, Alu::bit_and, top.back(), constant(last - 1)),
                               words.size() == 2 ? top[0] : constant(0));
  const Operand sticky =
      compute(out, Alu::multiply, compute(out, Alu::min_unsigned, lost, constant(1)), constant(last));
  const Operand kept =
      compute(out, Alu::bit_or, compute(out, Alu::bit_and, top.back(), constant(-last)), sticky);
  const Operand exponent = compute(out, Alu::subtract, constant(words.size() == 2 ? 32 : 0), zeros);
  return compute(out, Alu::bit_or, out.vector("v_ldexp_f32", {out.vector("v_cvt_f32_u32", {kept}), exponent}),
                 compute(out, Alu::bit_and, sign[0], constant(kSign)));
}

Operands float_to_integer(Emitter& out, const Operand& a, Scalar to) {
  const int bits = 8 * byte_size(to);
  if (bits <= 32) {
    const bool is_signed = is_signed_integer(to);
    const Operand word = out.vector(is_signed ? "v_cvt_i32_f32" : "v_cvt_u32_f32", {a});
    if (bits == 32) return {word};
    const std::uint32_t most = (1U << (is_signed ? bits - 1 : bits)) - 1;
    return {is_signed ? out.vector("v_med3_i32", {word, constant(~most), constant(most)})
                      : compute(out, Alu::min_unsigned, word, constant(most))};
  }
  const Operand size = compute(out, Alu::bit_and, a, constant(~kSign));
  const Operand high = out.vector("v_floor_f32", {out.vector("v_mul_f32", {size, real(0x1p-32F)})});
  const Operands magnitude = {out.vector("v_cvt_u32_f32", {fma(out, high, real(-0x1p32F), size)}),
                              out.vector("v_cvt_u32_f32", {high})};
  const Operands sign(2, sign_of(out, {a})[0]);
  return choose_wide(out, out.compare_lanes("v_cmp_ge_f32", size, real(0x1p63F)),
                     compute_wide(out, Alu::bit_xor, number(~0ULL >> 1, sign), sign),
                     with_sign(out, magnitude, sign));
}

}  // namespace swell::backend::direct
