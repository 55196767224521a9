// Float operations, as AMD's CDNA3 and CDNA4 instruction guides define them. They compute in double, and the
// result is rounded once more. Transcendentals are thus nearly exact, where hardware's are within 1 ulp.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "formats/numbers.h"
#include "sim/amd/operations.h"

namespace swell::sim::amd {
namespace {

using Bits = std::uint64_t;

double fused(double x, double y, double z, int width) {
  return width == 32 ? std::fmaf(static_cast<float>(x), static_cast<float>(y), static_cast<float>(z))
                     : std::fma(x, y, z);
}

/// These two skip a NaN, and put -0 below 0.
double least(double x, double y) { return x == y ? (std::signbit(x) ? x : y) : std::fmin(x, y); }
double greatest(double x, double y) { return -least(-x, -y); }

bool any_nan(double x, double y, double z) { return std::isnan(x) || std::isnan(y) || std::isnan(z); }

double median(double x, double y, double z) {
  return any_nan(x, y, z) ? least(least(x, y), z) : greatest(least(x, y), least(greatest(x, y), z));
}

/// The f32 transcendentals know no subnormals, whatever MODE says.
double coarse(double value, int width) { return width == 32 ? flush(value, width) : value; }

std::int64_t to_integer(double value, double low, double high) {
  return std::isnan(value) ? 0 : static_cast<std::int64_t>(std::clamp(value, low, high));
}

int exponent_of(double value) { return value == 0 || !std::isfinite(value) ? 0 : std::ilogb(value) + 1; }

double fraction_of(double value, int width) {
  const double below_one = 1 - (width == 16 ? 0x1p-11 : width == 32 ? 0x1p-24 : 0x1p-53);
  return std::min(value - std::floor(value), below_one);
}

int fraction_bits(int width) { return width == 16 ? 10 : width == 32 ? 23 : 52; }
int biased_exponent(Bits bits, int width) {
  return field(bits, fraction_bits(width), width - 1 - fraction_bits(width));
}

/// The bit of v_cmp_class's mask that stands for this float.
int class_of(Bits bits, int width) {
  const int exponent = biased_exponent(bits, width);
  const Bits fraction = field(bits, 0, fraction_bits(width));
  const bool special = exponent == biased_exponent(~0ULL, width);
  if (special && fraction != 0) return field(bits, fraction_bits(width) - 1, 1);
  const int size = special ? 3 : exponent != 0 ? 2 : fraction != 0 ? 1 : 0;
  return field(bits, width - 1, 1) != 0 ? 5 - size : 6 + size;
}

int division_scale(int width) { return width == 32 ? 64 : 128; }

/// Scales x, which is the denominator y or the numerator z, so that Newton's steps meet no subnormals.
/// The flag tells v_div_fmas that only one of the two was scaled.
double scale_for_division(Inputs& in) {
  const int scale = division_scale(in.width);
  const auto is_tiny = [&](long double value) {
    return std::abs(value) < (in.width == 32 ? 0x1p-126L : 0x1p-1022L);
  };
  const bool tiny_reciprocal = is_tiny(1.0L / in.y),
             tiny_quotient = is_tiny(static_cast<long double>(in.z) / in.y);
  in.flag = false;
  if (in.y == 0 || in.z == 0) return NAN;
  if (biased_exponent(in.c, in.width) - biased_exponent(in.b, in.width) >= (in.width == 32 ? 96 : 768)) {
    in.flag = true;
    return in.x == in.y ? std::ldexp(in.x, scale) : in.x;
  }
  if (is_tiny(in.y)) return std::ldexp(in.x, scale);
  in.flag = tiny_quotient;
  if (tiny_reciprocal) return !tiny_quotient || in.x == in.y ? std::ldexp(in.x, -scale) : in.x;
  if (tiny_quotient) return in.x == in.z ? std::ldexp(in.x, scale) : in.x;
  return biased_exponent(in.c, in.width) <= (in.width == 32 ? 23 : 53) ? std::ldexp(in.x, scale) : in.x;
}

/// Undoes that scale, in the direction that the size of the quotient z shows, before the one rounding.
double fused_and_scaled(const Inputs& in) {
  if (!in.flag) return fused(in.x, in.y, in.z, in.width);
  const int scale = std::abs(in.z) >= 1 ? division_scale(in.width) : -division_scale(in.width);
  return static_cast<double>(std::ldexp(std::fmal(in.x, in.y, in.z), scale));
}

double fix_quotient(double quotient, double denominator, double numerator) {
  const double exact = numerator / denominator;
  const bool special =
      denominator == 0 || numerator == 0 || !std::isfinite(denominator) || !std::isfinite(numerator);
  return special || !std::isfinite(quotient) ? exact : std::copysign(quotient, exact);
}

double dot(Scalar type, Bits left, Bits right) {
  return decode_number(type, left) * decode_number(type, right) +
         decode_number(type, left >> 16) * decode_number(type, right >> 16);
}

Bits f16_toward_zero(double value) {
  const Bits nearest = encode_float(Scalar::f16, value);
  return std::abs(decode_number(Scalar::f16, nearest)) > std::abs(value) ? nearest - 1 : nearest;
}

constexpr double kTurn = 2 * std::numbers::pi;
constexpr std::string_view kAll = "f16 f32 f64", kNarrow = "f16 f32";

// clang-format off
const Row kRows[] = {
    {"v_add_T", kAll, "T=T T", SWELL_LANE(x + y)},
    {"v_sub_T", kNarrow, "T=T T", SWELL_LANE(x - y)},
    {"v_subrev_T", kNarrow, "T=T T", SWELL_LANE(y - x)},
    {"v_mul_T", kAll, "T=T T", SWELL_LANE(x * y)},
    {"v_mul_legacy_f32", "f32", "T=T T", SWELL_LANE(x == 0 || y == 0 ? 0 : x * y)},
    {"v_fma_T v_fmamk_T v_fmaak_T", kAll, "T keep=T T T", SWELL_LANE(fused(x, y, z, width))},
    {"v_fma_legacy_f16", "f16", "T=T T T", SWELL_LANE(fused(x, y, z, width))},
    {"v_fmac_T", kAll, "T=T T old", SWELL_LANE(fused(x, y, z, width))},
    {"v_min_T", kAll, "T=T T", SWELL_LANE(least(x, y))},
    {"v_max_T", kAll, "T=T T", SWELL_LANE(greatest(x, y))},
    {"v_min3_T", kNarrow, "T keep=T T T", SWELL_LANE(least(least(x, y), z))},
    {"v_max3_T", kNarrow, "T keep=T T T", SWELL_LANE(greatest(greatest(x, y), z))},
    {"v_med3_T", kNarrow, "T keep=T T T", SWELL_LANE(median(x, y, z))},
    {"v_minimum3_T", kNarrow, "T=T T T", SWELL_LANE(any_nan(x, y, z) ? NAN : least(least(x, y), z))},
    {"v_maximum3_T", kNarrow, "T=T T T", SWELL_LANE(any_nan(x, y, z) ? NAN : greatest(greatest(x, y), z))},
    {"v_floor_T", kAll, "T=T", SWELL_LANE(std::floor(x))},
    {"v_ceil_T", kAll, "T=T", SWELL_LANE(std::ceil(x))},
    {"v_trunc_T", kAll, "T=T", SWELL_LANE(std::trunc(x))},
    {"v_rndne_T", kAll, "T=T", SWELL_LANE(std::rint(x))},
    {"v_fract_T", kAll, "T=T", SWELL_LANE(fraction_of(x, width))},
    {"v_ldexp_T", "f32 f64", "T=T i32", SWELL_LANE(std::ldexp(x, static_cast<int>(b)))},
    {"v_ldexp_f16", "", "f16=f16 i16", SWELL_LANE(std::ldexp(x, static_cast<int>(b)))},
    {"v_frexp_mant_T", kAll, "T=T", SWELL_LANE(std::ldexp(x, -exponent_of(x)))},
    {"v_frexp_exp_i32_T", "f32 f64", "i32=T", SWELL_LANE(exponent_of(x))},
    {"v_frexp_exp_i16_f16", "", "i16=f16", SWELL_LANE(exponent_of(x))},
    {"v_cmp_class_T v_cmpx_class_T", kAll, "mask=T u32", SWELL_LANE(flag = field(b, class_of(a, width), 1) != 0)},

    {"v_rcp_T v_rcp_iflag_T", kAll, "T=T", SWELL_LANE(coarse(1 / coarse(x, width), width))},
    {"v_rsq_T", kAll, "T=T", SWELL_LANE(1 / std::sqrt(coarse(x, width)))},
    {"v_sqrt_T", kAll, "T=T", SWELL_LANE(std::sqrt(coarse(x, width)))},
    {"v_exp_T", kNarrow, "T=T", SWELL_LANE(coarse(std::exp2(x), width))},
    {"v_log_T", kNarrow, "T=T", SWELL_LANE(std::log2(coarse(x, width)))},
    {"v_sin_T", kNarrow, "T=T", SWELL_LANE(std::sin(kTurn * std::remainder(x, 1)))},
    {"v_cos_T", kNarrow, "T=T", SWELL_LANE(std::cos(kTurn * std::remainder(x, 1)))},
    {"v_div_scale_T", "f32 f64", "T mask=T T T", SWELL_LANE(scale_for_division(inputs))},
    {"v_div_fmas_T", "f32 f64", "T=T T T vcc", SWELL_LANE(fused_and_scaled(inputs))},
    {"v_div_fixup_T", kAll, "T keep=T T T", SWELL_LANE(fix_quotient(x, y, z))},
    {"v_div_fixup_legacy_f16", "f16", "T=T T T", SWELL_LANE(fix_quotient(x, y, z))},

    {"v_cvt_f32_T", "f16 bf16 f64 fp8 bf8", "f32=T", SWELL_LANE(x)},
    {"v_cvt_T_f32", "f16 f64", "T=f32", SWELL_LANE(x)},
    {"v_cvt_f32_T", "i32 u32", "f32=T", SWELL_LANE(static_cast<double>(static_cast<std::int64_t>(a)))},
    {"v_cvt_f64_T", "i32 u32", "f64=T", SWELL_LANE(static_cast<double>(static_cast<std::int64_t>(a)))},
    {"v_cvt_f16_T", "i16 u16", "f16=T", SWELL_LANE(static_cast<double>(static_cast<std::int64_t>(a)))},
    {"v_cvt_i32_T", "f32 f64", "i32=T", SWELL_LANE(to_integer(x, INT32_MIN, INT32_MAX))},
    {"v_cvt_u32_T", "f32 f64", "u32=T", SWELL_LANE(to_integer(x, 0, UINT32_MAX))},
    {"v_cvt_i16_f16", "", "i16=f16", SWELL_LANE(to_integer(x, INT16_MIN, INT16_MAX))},
    {"v_cvt_u16_f16", "", "u16=f16", SWELL_LANE(to_integer(x, 0, UINT16_MAX))},
    {"v_cvt_flr_i32_f32", "", "i32=f32", SWELL_LANE(to_integer(std::floor(x), INT32_MIN, INT32_MAX))},
    {"v_cvt_rpi_i32_f32", "", "i32=f32", SWELL_LANE(to_integer(std::floor(x + 0.5), INT32_MIN, INT32_MAX))},
    {"v_cvt_f32_ubyte0", "", "f32=b32", SWELL_LANE(static_cast<double>(field(a, 0, 8))), Flow::bits},
    {"v_cvt_f32_ubyte1", "", "f32=b32", SWELL_LANE(static_cast<double>(field(a, 8, 8))), Flow::bits},
    {"v_cvt_f32_ubyte2", "", "f32=b32", SWELL_LANE(static_cast<double>(field(a, 16, 8))), Flow::bits},
    {"v_cvt_f32_ubyte3", "", "f32=b32", SWELL_LANE(static_cast<double>(field(a, 24, 8))), Flow::bits},
    {"v_cvt_pkrtz_f16_f32", "", "b32=f32 f32", SWELL_LANE(f16_toward_zero(x) | f16_toward_zero(y) << 16)},
    {"v_dot2_f32_f16", "", "f32=pair pair f32", SWELL_LANE(dot(Scalar::f16, a, b) + z)},
    {"v_dot2c_f32_f16", "", "f32=pair pair old", SWELL_LANE(dot(Scalar::f16, a, b) + z)},
    {"v_dot2_f32_bf16", "", "f32=pair pair f32", SWELL_LANE(dot(Scalar::bf16, a, b) + z)},
    {"v_dot2c_f32_bf16", "", "f32=pair pair old", SWELL_LANE(dot(Scalar::bf16, a, b) + z)},
};
// clang-format on

}  // namespace

std::span<const Row> float_rows() { return kRows; }

}  // namespace swell::sim::amd
