// The functions of swell/functions.h, made of the language's other operations.
#include "swell/functions.h"

#include <array>
#include <limits>
#include <numbers>
#include <span>

#include "lang/operand.h"

namespace swell {
namespace {

/// From here on every f32 is an integer, so adding it rounds.
constexpr double kIntegers = 0x1p23;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tile real(const Operand& a) {
  lang::Trace& trace = lang::Trace::current(Internal::location(a));
  return Internal::tile(trace, lang::materialize(trace, a, f32));
}

/// The coefficients are in rising order.
Tile polynomial(const Tile& x, std::span<const double> coefficients) {
  Tile sum = full(f32, {}, coefficients.back());
  for (std::size_t i = coefficients.size() - 1; i-- > 0;) sum = sum * x + coefficients[i];
  return sum;
}

/// The fraction of a turn that an angle of at least 1/2 is, in units of 2^-64. Payne and Hanek's reduction:
/// only 96 bits of 1 / 2 pi, chosen by the exponent, have a say in it.
Tile turns_of(const Tile& angle) {
  constexpr std::array<std::uint32_t, 8> kTurnsPerRadian = {0,          0x28BE60DB, 0x9391054A, 0x7F09D5F4,
                                                            0x7D4D3770, 0x36D8A566, 0x4F10E410, 0x7F9458EA};
  const Tile bits = bitcast(angle, u32);
  // The significand's last bit is worth 2^(exponent - 150), and the table starts with a word of zeros.
  const Tile start = (bits >> 23) - 118, shift = start & 31;
  const auto word = [&](std::size_t next) {
    Tile chosen = full(u32, {}, kTurnsPerRadian[next]);
    for (std::size_t i = 1; i < 5; ++i) chosen = select((start >> 5) == i, kTurnsPerRadian[i + next], chosen);
    return chosen;
  };
  const Tile significand = cast((bits & 0x7FFFFF) | 0x800000, i64);
  const auto times_word = [&](std::size_t i) {
    return significand * cast((word(i) << shift) | (word(i + 1) >> (32 - shift)), i64);
  };
  return (times_word(0) << 32) + times_word(1) + (times_word(2) >> 32);
}

/// The sine of a magnitude plus some quarter turns.
Tile sine(const Tile& angle, int quarters) {
  constexpr std::array kSine = {1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880};
  constexpr std::array kCosine = {1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800};
  const Tile turns = turns_of(angle), is_small = angle < std::numbers::pi / 4;
  const Tile quarter = select(is_small, 0, cast((turns + (std::int64_t{1} << 61)) >> 62, i32)) + quarters;
  const Tile rest = select(is_small, angle, cast(turns << 2, f32) * (std::numbers::pi / 2 * 0x1p-64));
  const Tile square = rest * rest;
  const Tile value =
      select((quarter & 1) == 0, rest * polynomial(square, kSine), polynomial(square, kCosine));
  return select(angle < kInfinity, select((quarter & 2) == 0, value, -value),
                std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

Tile copysign(const Operand& a, const Operand& b) {
  return bitcast((bitcast(real(a), u32) & 0x7FFFFFFF) | (bitcast(real(b), u32) & 0x80000000), f32);
}

Tile round(const Operand& a) {
  const Tile x = real(a), size = abs(x);
  return select(size < kIntegers, copysign((size + kIntegers) - kIntegers, x), x);
}

Tile floor(const Operand& a) {
  const Tile x = real(a), nearest = round(x);
  return select(nearest > x, nearest - 1, nearest);
}

Tile ceil(const Operand& a) { return -floor(-real(a)); }
Tile trunc(const Operand& a) { return copysign(floor(abs(real(a))), a); }

Tile sin(const Operand& a) {
  const Tile x = real(a);
  return sine(abs(x), 0) * copysign(1, x);
}

Tile cos(const Operand& a) { return sine(abs(real(a)), 1); }

Tile log(const Operand& a) { return log2(real(a)) * std::numbers::ln2; }
Tile rsqrt(const Operand& a) { return reciprocal(sqrt(real(a))); }

Tile tanh(const Operand& a) {
  constexpr std::array kSeries = {1.0,         -1.0 / 3,         2.0 / 15,          -17.0 / 315,
                                  62.0 / 2835, -1382.0 / 155925, 21844.0 / 6081075, -929569.0 / 638512875};
  const Tile x = real(a);
  const Tile far = 1 - 2 * reciprocal(exp2(abs(x) * (2 * std::numbers::log2e)) + 1);
  return select(abs(x) < 0.5, x * polynomial(x * x, kSeries), copysign(far, x));
}

Tile erf(const Operand& a) {
  std::array<double, 11> series{};
  double term = 2 * std::numbers::inv_sqrtpi;
  for (int n = 0; n < std::ssize(series); term /= -++n) series[n] = term / (2 * n + 1);
  // Abramowitz and Stegun, 7.1.26.
  constexpr std::array kTail = {0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429};
  const Tile x = real(a), square = x * x, t = reciprocal(abs(x) * 0.3275911 + 1);
  return select(abs(x) < 1, x * polynomial(square, series),
                copysign(1 - t * polynomial(t, kTail) * exp(-square), x));
}

Tile pow(const Operand& base, const Operand& exponent) {
  const Tile x = real(base), y = real(exponent), size = abs(x);
  const Tile is_whole = round(y) == y,
             is_odd = is_whole & (round(y * 0.5) * 2 != y) & (abs(y) < 2 * kIntegers);
  const Tile power = select((y == 0) | (x == 1) | ((size == 1) & is_whole), 1.0, exp2(y * log2(size)));
  return select((x < 0) & (size < kInfinity) & !is_whole, std::numeric_limits<double>::quiet_NaN(),
                select(is_odd, copysign(power, x), power));
}

}  // namespace swell
