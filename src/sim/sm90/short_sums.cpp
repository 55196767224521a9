// NVIDIA documents none of this. tests/kernels/gemm_fp8_test.cpp compares it with the GPU, bit for bit.
#include "sim/sm90/short_sums.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

namespace swell::sim::sm90 {
namespace {

constexpr int kFractionBits = 13, kF32FractionBits = 23, kBias = 127, kMostColumns = 256;
/// Zeros take no part in choosing the exponent.
constexpr int kNoExponent = -1000;
/// Keeps the powers of two below normal. It matters only for an addend that small with no products at all.
constexpr int kLeastExponent = kFractionBits + 1 - kBias;

/// Subnormal numbers have the least normal exponent.
int exponent_of(float number, int least) {
  const auto magnitude = std::bit_cast<std::int32_t>(number) & 0x7FFF'FFFF;
  return magnitude == 0 ? kNoExponent : std::max((magnitude >> kF32FractionBits) - kBias, least);
}

int least_exponent(Scalar type) { return type == Scalar::e4m3 ? -6 : -14; }

float power_of_two(int exponent) { return std::bit_cast<float>((exponent + kBias) << kF32FractionBits); }

}  // namespace

void add_short_sums(std::span<float> sums, std::span<const float> a, Scalar a_type, std::span<const float> b,
                    Scalar b_type) {
  const std::size_t columns = sums.size();
  const int b_least = least_exponent(b_type);
  std::array<int, kMostColumns> exponents{};
  // The plain sums show infinities and NaNs.
  std::array<float, kMostColumns> plain{}, units{}, totals{};
  for (std::size_t n = 0; n < columns; ++n)
    exponents[n] = std::max(exponent_of(sums[n], 1 - kBias), kLeastExponent);
  for (std::size_t k = 0; k < a.size(); ++k) {
    const int own = exponent_of(a[k], least_exponent(a_type));
    const float* row = &b[k * columns];
    // A product is not normalized: its exponent is the sum of its factors'.
    for (std::size_t n = 0; n < columns; ++n) {
      exponents[n] = std::max(exponents[n], own + exponent_of(row[n], b_least));
      plain[n] += a[k] * row[n];
    }
  }
  for (std::size_t n = 0; n < columns; ++n) {
    plain[n] += sums[n];
    units[n] = power_of_two(kFractionBits - std::min(exponents[n], kBias));
    totals[n] = std::trunc(sums[n] * units[n]);
  }
  for (std::size_t k = 0; k < a.size(); ++k) {
    const float factor = std::isfinite(a[k]) ? a[k] : 0;
    const float* row = &b[k * columns];
    for (std::size_t n = 0; n < columns; ++n) {
      const float term = factor * row[n] * units[n];
      totals[n] += static_cast<float>(static_cast<int>(std::abs(term) < 0x1p30F ? term : 0));
    }
  }
  for (std::size_t n = 0; n < columns; ++n) {
    const std::uint32_t kept = ~0U << (kF32FractionBits - kFractionBits);
    const float total = std::bit_cast<float>(std::bit_cast<std::uint32_t>(totals[n] + 0.0F) & kept);
    sums[n] = std::isfinite(plain[n]) ? total / units[n] : plain[n];
  }
}

}  // namespace swell::sim::sm90
