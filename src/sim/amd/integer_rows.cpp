// Integer operations, scalar and vector, as AMD's CDNA3 and CDNA4 instruction guides define them.

#include <algorithm>
#include <bit>

#include "sim/amd/operations.h"

namespace swell::sim::amd {
namespace {

using Bits = std::uint64_t;
using Signed = std::int64_t;
using enum Flow;

Bits reverse(Bits value, int width) {
  Bits reversed = 0;
  for (int i = 0; i < width; ++i) reversed |= field(value, i, 1) << (width - 1 - i);
  return reversed;
}

int leading_zeros(Bits value, int width) { return value == 0 ? -1 : std::countl_zero(value) - (64 - width); }
int leading_signs(Bits value, int width) { return leading_zeros(Signed(value) < 0 ? ~value : value, width); }
int trailing_zeros(Bits value) { return value == 0 ? -1 : std::countr_zero(value); }

Signed signed_field(Bits value, int first, int count) {
  return count == 0 ? 0 : sign_extend(Signed(value) >> first, std::min(count, 64));
}

/// `exact`, and in `flag` whether it leaves the range of 32 unsigned bits, or of signed ones.
Bits carry(Bits exact, bool& flag) {
  flag = exact >> 32 != 0;
  return exact;
}
Bits overflow(Bits exact, bool& flag) {
  flag = sign_extend(exact, 32) != Signed(exact);
  return exact;
}

template <class T>
Bits wide_sum(T left, T right, bool& flag) {
  const __int128 exact = static_cast<__int128>(left) + right;
  flag = (exact >> 64 & 1) != 0;
  return static_cast<Bits>(exact);
}

template <class T>
T median(T first, T second, T third) {
  return std::max(std::min(first, second), std::min(std::max(first, second), third));
}

Bits permute_bytes(Bits bytes, Bits selectors) {
  Bits result = 0;
  for (int shift = 0; shift < 32; shift += 8) {
    const int selector = field(selectors, shift, 8);
    Bits byte = selector == 12 ? 0 : 0xFF;
    if (selector < 12)
      byte = selector < 8 ? field(bytes, 8 * selector, 8) : 0xFF * field(bytes, 16 * (selector - 8) + 15, 1);
    result |= byte << shift;
  }
  return result;
}

Bits by_table(unsigned table, Bits a, Bits b, Bits c) {
  Bits result = 0;
  for (int i = 0; i < 8; ++i) {
    if (field(table, i, 1) != 0)
      result |= ((i & 4) != 0 ? a : ~a) & ((i & 2) != 0 ? b : ~b) & ((i & 1) != 0 ? c : ~c);
  }
  return result;
}

Bits dot(Bits left, Bits right, int width, bool is_signed) {
  Bits sum = 0;
  for (int shift = 0; shift < 32; shift += width) {
    sum += is_signed ? signed_field(left, shift, width) * signed_field(right, shift, width)
                     : field(left, shift, width) * field(right, shift, width);
  }
  return sum;
}

Bits pack_clamped(Bits low, Bits high, int width, Signed least, Signed most) {
  return field(std::clamp<Signed>(low, least, most), 0, width) |
         field(std::clamp<Signed>(high, least, most), 0, width) << width;
}

// clang-format off
const Row kScalar[] = {
    {"s_mov_T", "b32 b64", "T=T", SWELL_LANE(a), bits},
    {"s_movk_i32", "", "i32=i16", SWELL_LANE(a), bits},
    {"s_cmov_T", "b32 b64", "T=T old scc", SWELL_LANE(flag ? a : b), bits},
    {"s_cmovk_i32", "", "i32=i16 old scc", SWELL_LANE(flag ? a : b), bits},
    {"s_cselect_T", "b32 b64", "T=T T scc", SWELL_LANE(flag ? a : b), bits},
    {"s_sext_i32_T", "i8 i16", "i32=T", SWELL_LANE(a), bits},
    {"s_add_u32", "u32", "T scc=T T", SWELL_LANE(carry(a + b, flag)), carries},
    {"s_addc_u32", "u32", "T scc=T T scc", SWELL_LANE(carry(a + b + flag, flag)), carries},
    {"s_sub_u32", "u32", "T scc=T T", SWELL_LANE(carry(a - b, flag)), carries},
    {"s_subb_u32", "u32", "T scc=T T scc", SWELL_LANE(carry(a - b - flag, flag)), carries},
    {"s_add_i32", "i32", "T scc=T T", SWELL_LANE(overflow(a + b, flag)), carries},
    {"s_addk_i32", "i32", "T scc=i16 old", SWELL_LANE(overflow(a + b, flag)), carries},
    {"s_sub_i32", "i32", "T scc=T T", SWELL_LANE(overflow(a - b, flag)), carries},
    {"s_lshl1_add_u32", "u32", "T scc=T T", SWELL_LANE(carry((a << 1) + b, flag)), carries},
    {"s_lshl2_add_u32", "u32", "T scc=T T", SWELL_LANE(carry((a << 2) + b, flag)), carries},
    {"s_lshl3_add_u32", "u32", "T scc=T T", SWELL_LANE(carry((a << 3) + b, flag)), carries},
    {"s_lshl4_add_u32", "u32", "T scc=T T", SWELL_LANE(carry((a << 4) + b, flag)), carries},
    {"s_mul_i32", "i32", "T=T T", SWELL_LANE(a * b), carries},
    {"s_mulk_i32", "i32", "T=i16 old", SWELL_LANE(a * b), carries},
    {"s_mul_hi_T v_mul_hi_T", "u32 i32", "T=T T", SWELL_LANE(a * b >> 32)},
    {"s_min_T", "u32 i32", "T scc=T T", SWELL_LANE((flag = Signed(a) < Signed(b)) ? a : b)},
    {"s_max_T", "u32 i32", "T scc=T T", SWELL_LANE((flag = Signed(a) > Signed(b)) ? a : b)},
    {"s_abs_i32", "i32", "T nonzero=T", SWELL_LANE(std::abs(Signed(a)))},
    {"s_absdiff_i32", "i32", "T nonzero=T T", SWELL_LANE(std::abs(sign_extend(a - b, 32)))},
    {"s_not_T", "b32 b64", "T nonzero=T", SWELL_LANE(~a), bits},
    {"s_and_T", "b32 b64", "T nonzero=T T", SWELL_LANE(a & b), bits},
    {"s_or_T", "b32 b64", "T nonzero=T T", SWELL_LANE(a | b), bits},
    {"s_xor_T", "b32 b64", "T nonzero=T T", SWELL_LANE(a ^ b), bits},
    {"s_andn2_T", "b32 b64", "T nonzero=T T", SWELL_LANE(a & ~b), bits},
    {"s_orn2_T", "b32 b64", "T nonzero=T T", SWELL_LANE(a | ~b), bits},
    {"s_nand_T", "b32 b64", "T nonzero=T T", SWELL_LANE(~(a & b)), bits},
    {"s_nor_T", "b32 b64", "T nonzero=T T", SWELL_LANE(~(a | b)), bits},
    {"s_xnor_T", "b32 b64", "T nonzero=T T", SWELL_LANE(~(a ^ b)), bits},
    {"s_lshl_T", "b32 b64", "T nonzero=T u32", SWELL_LANE(a << b % width), bits},
    {"s_lshr_T", "b32 b64", "T nonzero=T u32", SWELL_LANE(a >> b % width), bits},
    {"s_ashr_T", "i32 i64", "T nonzero=T u32", SWELL_LANE(Signed(a) >> b % width), bits},
    {"s_bfe_T", "u32 u64", "T nonzero=T u32", SWELL_LANE(field(a, b % width, field(b, 16, 7))), bits},
    {"s_bfe_T", "i32 i64", "T nonzero=T u32", SWELL_LANE(signed_field(a, b % width, field(b, 16, 7))), bits},
    {"s_bfm_b32 v_bfm_b32", "", "b32=u32 u32", SWELL_LANE(low_bits(a % 32) << b % 32)},
    {"s_bfm_b64", "", "b64=u32 u32", SWELL_LANE(low_bits(a % 64) << b % 64)},
    {"s_brev_T v_bfrev_T", "b32 b64", "T=T", SWELL_LANE(reverse(a, width)), bits},
    {"s_bcnt0_i32_T", "b32 b64", "i32 nonzero=T", SWELL_LANE(width - std::popcount(a))},
    {"s_bcnt1_i32_T", "b32 b64", "i32 nonzero=T", SWELL_LANE(std::popcount(a))},
    {"s_ff1_i32_T v_ffbl_T", "b32 b64", "i32=T", SWELL_LANE(trailing_zeros(a))},
    {"s_flbit_i32_T v_ffbh_T", "b32 b64 u32", "i32=T", SWELL_LANE(leading_zeros(a, width))},
    {"s_flbit_i32 v_ffbh_i32", "", "i32=i32", SWELL_LANE(leading_signs(a, width))},
    {"s_flbit_i32_i64", "", "i32=i64", SWELL_LANE(leading_signs(a, width))},
    {"s_bitset0_b32", "", "b32=u32 old", SWELL_LANE(b & ~(1ULL << a % 32)), bits},
    {"s_bitset1_b32", "", "b32=u32 old", SWELL_LANE(b | 1ULL << a % 32), bits},
    {"s_bitset0_b64", "", "b64=u32 old", SWELL_LANE(b & ~(1ULL << a % 64)), bits},
    {"s_bitset1_b64", "", "b64=u32 old", SWELL_LANE(b | 1ULL << a % 64), bits},
    {"s_bitcmp0_T", "b32 b64", "scc=T u32", SWELL_LANE(flag = field(a, b % width, 1) == 0), bits},
    {"s_bitcmp1_T", "b32 b64", "scc=T u32", SWELL_LANE(flag = field(a, b % width, 1) == 1), bits},
    {"s_pack_ll_b32_b16", "b32", "T=T T", SWELL_LANE((a & 0xFFFF) | b << 16), bits},
    {"s_pack_lh_b32_b16", "b32", "T=T T", SWELL_LANE((a & 0xFFFF) | (b & 0xFFFF0000)), bits},
    {"s_pack_hh_b32_b16", "b32", "T=T T", SWELL_LANE(a >> 16 | (b & 0xFFFF0000)), bits},
};
// clang-format on

// clang-format off
const Row kVector[] = {
    {"v_mov_T v_accvgpr_read_T v_accvgpr_write_T v_accvgpr_mov_T", "b32 b64", "T=T", SWELL_LANE(a), bits},
    {"v_cndmask_b32", "b32", "T=T T mask", SWELL_LANE(flag ? b : a), bits},
    {"v_add_T", "u16 u32 i32", "T=T T", SWELL_LANE(a + b), carries},
    {"v_sub_T", "u16 u32 i32", "T=T T", SWELL_LANE(a - b), carries},
    {"v_subrev_T", "u16 u32", "T=T T", SWELL_LANE(b - a), carries},
    {"v_add_i16", "i16", "T keep=T T", SWELL_LANE(a + b), carries},
    {"v_sub_i16", "i16", "T keep=T T", SWELL_LANE(a - b), carries},
    {"v_add_co_u32", "u32", "T mask=T T", SWELL_LANE(carry(a + b, flag)), carries},
    {"v_sub_co_u32", "u32", "T mask=T T", SWELL_LANE(carry(a - b, flag)), carries},
    {"v_subrev_co_u32", "u32", "T mask=T T", SWELL_LANE(carry(b - a, flag)), carries},
    {"v_addc_co_u32", "u32", "T mask=T T mask", SWELL_LANE(carry(a + b + flag, flag)), carries},
    {"v_subb_co_u32", "u32", "T mask=T T mask", SWELL_LANE(carry(a - b - flag, flag)), carries},
    {"v_subbrev_co_u32", "u32", "T mask=T T mask", SWELL_LANE(carry(b - a - flag, flag)), carries},
    {"v_add3_u32", "u32", "T=T T T", SWELL_LANE(a + b + c), carries},
    {"v_xad_u32", "u32", "T=T T T", SWELL_LANE((a ^ b) + c), carries},
    {"v_lshl_add_u32", "u32", "T=T T T", SWELL_LANE((a << b % 32) + c), carries},
    {"v_lshl_add_u64", "u64", "T=T u32 T", SWELL_LANE((a << b % 8) + c), carries},
    {"v_add_lshl_u32", "u32", "T=T T T", SWELL_LANE((a + b) << c % 32), carries},
    {"v_sad_u32", "u32", "T=T T T", SWELL_LANE(std::max(a, b) - std::min(a, b) + c)},
    {"v_mul_lo_T", "u16 u32", "T=T T", SWELL_LANE(a * b), carries},
    {"v_mul_u32_u24", "", "u32=u24 u24", SWELL_LANE(a * b), carries},
    {"v_mul_i32_i24", "", "i32=i24 i24", SWELL_LANE(a * b), carries},
    {"v_mul_hi_u32_u24", "", "u32=u24 u24", SWELL_LANE(a * b >> 32)},
    {"v_mul_hi_i32_i24", "", "i32=i24 i24", SWELL_LANE(a * b >> 32)},
    {"v_mad_u32_T", "u16 u24", "u32=T T u32", SWELL_LANE(a * b + c), carries},
    {"v_mad_i32_T", "i16 i24", "i32=T T i32", SWELL_LANE(a * b + c), carries},
    {"v_mad_T", "u16 i16", "T keep=T T T", SWELL_LANE(a * b + c), carries},
    {"v_mad_legacy_T", "u16 i16", "T=T T T", SWELL_LANE(a * b + c), carries},
    {"v_mad_u64_u32", "", "u64 mask=u32 u32 u64", SWELL_LANE(wide_sum<Bits>(a * b, c, flag)), carries},
    {"v_mad_i64_i32", "", "i64 mask=i32 i32 i64", SWELL_LANE(wide_sum<Signed>(a * b, c, flag)), carries},
    {"v_min_T", "u16 i16 u32 i32", "T=T T", SWELL_LANE(std::min<Signed>(a, b))},
    {"v_max_T", "u16 i16 u32 i32", "T=T T", SWELL_LANE(std::max<Signed>(a, b))},
    {"v_min3_T", "u16 i16 u32 i32", "T keep=T T T", SWELL_LANE(std::min<Signed>(std::min<Signed>(a, b), c))},
    {"v_max3_T", "u16 i16 u32 i32", "T keep=T T T", SWELL_LANE(std::max<Signed>(std::max<Signed>(a, b), c))},
    {"v_med3_T", "u16 i16 u32 i32", "T keep=T T T", SWELL_LANE(median<Signed>(a, b, c))},
    {"v_not_b32", "b32", "T=T", SWELL_LANE(~a), bits},
    {"v_and_b32", "b32", "T=T T", SWELL_LANE(a & b), bits},
    {"v_or_b32", "b32", "T=T T", SWELL_LANE(a | b), bits},
    {"v_xor_b32", "b32", "T=T T", SWELL_LANE(a ^ b), bits},
    {"v_xnor_b32", "b32", "T=T T", SWELL_LANE(~(a ^ b)), bits},
    {"v_or3_b32", "b32", "T=T T T", SWELL_LANE(a | b | c), bits},
    {"v_and_or_b32", "b32", "T=T T T", SWELL_LANE((a & b) | c), bits},
    {"v_bfi_b32", "b32", "T=T T T", SWELL_LANE((a & b) | (~a & c)), bits},
    {"v_bitop3_T", "b16 b32", "T keep=T T T", SWELL_LANE(by_table(table, a, b, c)), bits},
    {"v_lshl_or_b32", "b32", "T=T T T", SWELL_LANE(a << b % 32 | c), bits},
    {"v_lshlrev_T", "b16 b32", "T=T T", SWELL_LANE(b << a % width), bits},
    {"v_lshrrev_T", "b16 b32", "T=T T", SWELL_LANE(b >> a % width), bits},
    {"v_ashrrev_T", "i16 i32", "T=T T", SWELL_LANE(Signed(b) >> a % width), bits},
    {"v_lshlrev_b64", "b64", "T=u32 T", SWELL_LANE(b << a % 64), bits},
    {"v_lshrrev_b64", "b64", "T=u32 T", SWELL_LANE(b >> a % 64), bits},
    {"v_ashrrev_i64", "i64", "T=u32 T", SWELL_LANE(Signed(b) >> a % 64), bits},
    {"v_bfe_u32", "u32", "T=T T T", SWELL_LANE(field(a, b % 32, c % 32)), bits},
    {"v_bfe_i32", "i32", "T=T T T", SWELL_LANE(signed_field(a, b % 32, c % 32)), bits},
    {"v_alignbit_b32", "b32", "T=T T T", SWELL_LANE((a << 32 | b) >> c % 32), bits},
    {"v_alignbyte_b32", "b32", "T=T T T", SWELL_LANE((a << 32 | b) >> c % 4 * 8), bits},
    {"v_perm_b32", "b32", "T=T T T", SWELL_LANE(permute_bytes(a << 32 | b, c)), bits},
    {"v_pack_b32_f16", "", "b32=f16 f16", SWELL_LANE(a | b << 16), bits},
    {"v_bcnt_u32_b32", "b32", "T=T T", SWELL_LANE(std::popcount(a) + b)},
    {"v_mbcnt_lo_u32_b32", "b32", "T=T T", SWELL_LANE(std::popcount(a & low_bits(lane)) + b)},
    {"v_mbcnt_hi_u32_b32", "b32", "T=T T", SWELL_LANE(std::popcount(a << 32 & low_bits(lane)) + b)},
    {"v_cvt_pk_u16_u32", "u32", "T=T T", SWELL_LANE(pack_clamped(a, b, 16, 0, 65535))},
    {"v_cvt_pk_i16_i32", "i32", "T=T T", SWELL_LANE(pack_clamped(a, b, 16, -32768, 32767))},
    {"v_dot2_i32_i16", "i32", "T=T T T", SWELL_LANE(dot(a, b, 16, true) + c)},
    {"v_dot2_u32_u16", "u32", "T=T T T", SWELL_LANE(dot(a, b, 16, false) + c)},
    {"v_dot4_i32_i8", "i32", "T=T T T", SWELL_LANE(dot(a, b, 8, true) + c)},
    {"v_dot4_u32_u8", "u32", "T=T T T", SWELL_LANE(dot(a, b, 8, false) + c)},
    {"v_dot2c_i32_i16", "i32", "T=T T old", SWELL_LANE(dot(a, b, 16, true) + c)},
    {"v_dot4c_i32_i8", "i32", "T=T T old", SWELL_LANE(dot(a, b, 8, true) + c)},
};
// clang-format on

}  // namespace

std::span<const Row> scalar_rows() { return kScalar; }
std::span<const Row> integer_rows() { return kVector; }

}  // namespace swell::sim::amd
