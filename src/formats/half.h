#pragma once

#include <bit>
#include <cstdint>

// Conversions between f32 and the 16-bit floats, for loops over whole tensors. They give the same bits as
// decode_number and encode_float.

namespace swell {

/// The NaN that a conversion to f16 or bf16 gives, as on NVIDIA's GPUs.
inline constexpr std::uint16_t kHalfNan = 0x7FFF;

/// The value of a bf16.
inline float bf16_to_f32(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// The nearest bf16, ties to even.
inline std::uint16_t f32_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7FFF'FFFF) > 0x7F80'0000) return kHalfNan;
  return static_cast<std::uint16_t>((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/// The value of an f16.
inline float f16_to_f32(std::uint16_t bits) {
  constexpr std::uint32_t kRebias = (127 - 15) << 23;
  const std::uint32_t code = bits & 0x7FFFU;
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(code) * 0x1p-24F);
  const std::uint32_t normal = (code << 13) + (code >= 0x7C00 ? 2 * kRebias : kRebias);
  return std::bit_cast<float>((bits & 0x8000U) << 16 | (code < 0x0400 ? subnormal : normal));
}

/// The nearest f16, ties to even.
inline std::uint16_t f32_to_f16(float value) {
  constexpr std::uint32_t kRebias = (127 - 15) << 23;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = bits >> 16 & 0x8000;
  const std::uint32_t magnitude = bits & 0x7FFF'FFFF;
  if (magnitude > 0x7F80'0000) return kHalfNan;
  if (magnitude >= std::bit_cast<std::uint32_t>(65536.0F)) return static_cast<std::uint16_t>(sign | 0x7C00);
  if (magnitude < std::bit_cast<std::uint32_t>(0x1p-14F)) {
    // f32's step above 0.5 is f16's subnormal step, so the addition does the rounding.
    const auto rounded = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F);
    return static_cast<std::uint16_t>(sign | (rounded - std::bit_cast<std::uint32_t>(0.5F)));
  }
  return static_cast<std::uint16_t>(sign | (magnitude - kRebias + 0x0FFF + (magnitude >> 13 & 1)) >> 13);
}

}  // namespace swell
