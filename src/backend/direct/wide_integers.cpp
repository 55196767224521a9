// Arithmetic on numbers of one word or two, and division.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "backend/direct/integers.h"

namespace swell::backend::direct {
namespace {

bool is_per_lane(const Operands& a, const Operands& b) {
  return std::ranges::any_of(a, &Operand::is_per_lane) || std::ranges::any_of(b, &Operand::is_per_lane);
}

std::optional<std::uint64_t> value_of(const Operands& a) {
  if (!std::ranges::all_of(a, &Operand::is_constant)) return std::nullopt;
  return a[0].bits | (a.size() == 2 ? std::uint64_t{a[1].bits} << 32 : 0);
}

Operands add_pairs(Emitter& out, const Operands& a, const Operands& b) {
  if (a[0].is(0) || b[0].is(0))
    return {compute(out, Alu::add, a[0], b[0]), compute(out, Alu::add, a[1], b[1])};
  if (is_per_lane(a, b))
    return words_of(out.vector("v_lshl_add_u64", {out.pair(a), constant(0), out.pair(b)}, {}, 2));
  const Operands low = out.scalar_sources({a[0], b[0]}), high = out.scalar_sources({a[1], b[1], kScc});
  Operands sum = {out.fresh(File::scalar), out.fresh(File::scalar)};
  out.add(make("s_add_u32", {sum[0], kScc}, low));
  out.add(make("s_addc_u32", {sum[1]}, high));
  return sum;
}

Operands whole_product(Emitter& out, const Operand& a, const Operand& b) {
  return {compute(out, Alu::multiply, a, b), compute(out, Alu::multiply_high, a, b)};
}

Operands high_product(Emitter& out, const Operands& a, const Operands& b) {
  const auto plus = [&](const Operands& sum, const Operand& word) {
    return add_pairs(out, sum, {word, constant(0)});
  };
  const Operands first = plus(whole_product(out, a[1], b[0]), compute(out, Alu::multiply_high, a[0], b[0]));
  const Operands second = plus(whole_product(out, a[0], b[1]), first[0]);
  return plus(plus(whole_product(out, a[1], b[1]), first[1]), second[1]);
}

Operands shift_pair(Emitter& out, Alu alu, const Operands& a, const Operand& amount) {
  if (amount.is(0)) return a;
  const int kind = static_cast<int>(alu) - static_cast<int>(Alu::shift_left);
  if (!is_per_lane(a, {amount}))
    return words_of(
        out.scalar(std::array{"s_lshl_b64", "s_lshr_b64", "s_ashr_i64"}[kind], {out.pair(a), amount}, 2));
  return words_of(out.vector(std::array{"v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64"}[kind],
                             {amount, out.pair(a)}, {}, 2));
}

/// Granlund and Montgomery, "Division by invariant integers using multiplication", figure 4.1.
Operands divide_by_constant(Emitter& out, const Operands& a, std::uint64_t divisor) {
  const auto down = [&](const Operands& x, int amount) {
    return compute_wide(out, Alu::shift_right, x, {constant(amount)});
  };
  if (divisor == 0) return number(0, a);
  const auto log = static_cast<int>(std::bit_width(divisor - 1));
  if (std::has_single_bit(divisor)) return down(a, log);
  const unsigned __int128 excess = (static_cast<unsigned __int128>(1) << log) - divisor;
  const Operands high =
      compute_wide(out, Alu::multiply_high, a, number((excess << 32 * a.size()) / divisor + 1, a));
  return down(compute_wide(out, Alu::add, down(compute_wide(out, Alu::subtract, a, high), 1), high), log - 1);
}

/// Rodeheffer, "Software integer division": a reciprocal from below, one step of Newton's, two corrections.
Operand divide_words(Emitter& out, const Operand& a, const Operand& b) {
  const Operand real = out.vector("v_rcp_iflag_f32", {out.vector("v_cvt_f32_u32", {b})});
  Operand inverse = out.vector("v_cvt_u32_f32", {out.vector("v_mul_f32", {constant(0x4F7FFFFE), real})});
  if (!b.is_per_lane()) inverse = out.in_scalar(inverse);
  const Operand error = compute(out, Alu::multiply, compute(out, Alu::subtract, constant(0), b), inverse);
  inverse = compute(out, Alu::add, inverse, compute(out, Alu::multiply_high, inverse, error));
  Operand quotient = compute(out, Alu::multiply_high, a, inverse),
          rest = compute(out, Alu::subtract, a, compute(out, Alu::multiply, quotient, b));
  for (int correction = 0; correction < 2; ++correction) {
    const Operand short_of = compare(out, Relation::less_equal, false, {b}, {rest});
    quotient = choose(out, short_of, compute(out, Alu::add, quotient, constant(1)), quotient);
    rest = choose(out, short_of, compute(out, Alu::subtract, rest, b), rest);
  }
  return quotient;
}

/// Long division, a bit in each trip of a loop. The operands are magnitudes, so no remainder overflows.
Operands divide_pairs(Emitter& out, const Operands& a, const Operands& b) {
  const int top = out.new_label();
  out.open(true);
  const Operand bits = out.fresh(File::vector, 2), rest = out.fresh(File::vector, 2),
                left = out.fresh(File::scalar);
  Operands next_rest = shift_pair(out, Alu::shift_left, words_of(rest), constant(1)),
           next_bits = shift_pair(out, Alu::shift_left, words_of(bits), constant(1));
  next_rest[0] =
      compute(out, Alu::bit_or, next_rest[0], compute(out, Alu::shift_right, bits.slice(1), constant(31)));
  const Operand fits = compare(out, Relation::less_equal, false, b, next_rest);
  next_rest = choose_wide(out, fits, compute_wide(out, Alu::subtract, next_rest, b), next_rest);
  next_bits[0] = compute(out, Alu::bit_or, next_bits[0], choose(out, fits, constant(1), constant(0)));
  for (int i = 0; i < 2; ++i) {
    out.copy(rest.slice(i), next_rest[i]);
    out.copy(bits.slice(i), next_bits[i]);
  }
  out.add(make("s_sub_u32", {left, kScc}, {left, constant(1)}));
  std::vector<Instruction> body = out.close();
  for (int i = 0; i < 2; ++i) out.copy(bits.slice(i), a[i]);
  out.copy(rest, constant(0, 2));
  out.copy(left, constant(63));
  out.add(numbered("label", top));
  out.append(std::move(body));
  out.add(branch_if(false, top));
  return words_of(bits);
}

}  // namespace

Operands number(std::uint64_t value, const Operands& like) {
  Operands words = {constant(value), constant(value >> 32)};
  words.resize(like.size());
  return words;
}

Operands compute_wide(Emitter& out, Alu alu, const Operands& a, const Operands& b) {
  if (a.size() == 1) return {compute(out, alu, a[0], b[0])};
  switch (alu) {
    case Alu::add: return add_pairs(out, a, b);
    case Alu::subtract: {
      const Operand borrow =
          choose(out, compare(out, Relation::less, false, {a[0]}, {b[0]}), constant(1), constant(0));
      return {compute(out, alu, a[0], b[0]), compute(out, alu, compute(out, alu, a[1], b[1]), borrow)};
    }
    case Alu::multiply: {
      if (const std::uint64_t factor = value_of(b).value_or(0); std::has_single_bit(factor))
        return shift_pair(out, Alu::shift_left, a, constant(std::countr_zero(factor)));
      const Operands low = whole_product(out, a[0], b[0]);
      const Operand cross =
          compute(out, Alu::add, compute(out, alu, a[0], b[1]), compute(out, alu, a[1], b[0]));
      return {low[0], compute(out, Alu::add, low[1], cross)};
    }
    case Alu::multiply_high: return high_product(out, a, b);
    case Alu::shift_left:
    case Alu::shift_right:
    case Alu::shift_right_signed: return shift_pair(out, alu, a, b[0]);
    default: return {compute(out, alu, a[0], b[0]), compute(out, alu, a[1], b[1])};
  }
}

Operand compare(Emitter& out, Relation relation, bool is_signed, const Operands& a, const Operands& b) {
  const char* name = std::array{"eq", "ne", "lt", "le"}[static_cast<int>(relation)];
  const char kind = is_signed ? 'i' : 'u';
  if (a.size() == 1 && !is_per_lane(a, b)) {
    return out.compare_scalars(
        fmt::format("s_cmp_{}_{}32", relation == Relation::not_equal ? "lg" : name, kind), a[0], b[0]);
  }
  const Operand mask =
      out.compare_lanes(fmt::format("v_cmp_{}_{}{}", name, kind, 32 * a.size()),
                        a.size() == 1 ? a[0] : out.pair(a), a.size() == 1 ? b[0] : out.pair(b));
  if (!is_per_lane(a, b)) out.set_uniform(mask);
  return mask;
}

Operands choose_wide(Emitter& out, const Operand& mask, const Operands& if_true, const Operands& if_false) {
  Operands chosen(if_true.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = choose(out, mask, if_true[i], if_false[i]);
  return chosen;
}

Operands sign_of(Emitter& out, const Operands& a) {
  const bool is_positive = out.significant_bits(a.back()) < 32;
  return Operands(a.size(),
                  is_positive ? constant(0) : compute(out, Alu::shift_right_signed, a.back(), constant(31)));
}

Operands with_sign(Emitter& out, const Operands& a, const Operands& sign) {
  return sign[0].is(0) ? a : compute_wide(out, Alu::subtract, compute_wide(out, Alu::bit_xor, a, sign), sign);
}

Operands divide(Emitter& out, bool is_signed, const Operands& a, const Operands& b) {
  if (is_signed) {
    const Operands top = sign_of(out, a), bottom = sign_of(out, b);
    return with_sign(out, divide(out, false, with_sign(out, a, top), with_sign(out, b, bottom)),
                     compute_wide(out, Alu::bit_xor, top, bottom));
  }
  if (const std::optional<std::uint64_t> divisor = value_of(b)) return divide_by_constant(out, a, *divisor);
  const Operands quotient = a.size() == 1 ? Operands{divide_words(out, a[0], b[0])} : divide_pairs(out, a, b);
  return choose_wide(out, compare(out, Relation::equal, false, b, number(0, b)), number(0, a), quotient);
}

}  // namespace swell::backend::direct
