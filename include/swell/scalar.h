#pragma once

#include <cstdint>
#include <string_view>

namespace swell {

/// The type of one element of an array or a tile.
enum class Scalar : std::uint8_t {
  boolean,
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f16,
  bf16,
  f32,
  f64,
  e4m3,      ///< OCP's 8-bit float: bias 7, largest 448.
  e5m2,      ///< OCP's 8-bit float with infinities.
  e4m3fnuz,  ///< gfx942's 8-bit float: bias 8, largest 240, 0x80 is NaN.
  e8m0,      ///< A scale: the byte s means 2^(s-127), and 255 is NaN.
};

/// Short names for the types that kernels use most.
inline constexpr Scalar u8 = Scalar::u8, u16 = Scalar::u16, u32 = Scalar::u32, i32 = Scalar::i32,
                        i64 = Scalar::i64, f16 = Scalar::f16, bf16 = Scalar::bf16, f32 = Scalar::f32;

/// The enumerator's spelling, as "bf16".
std::string_view to_string(Scalar type);

/// The bytes that one element takes in memory.
int byte_size(Scalar type);

/// True for the floating-point types, of any width.
bool is_float(Scalar type);

/// True for i8, i16, i32 and i64.
bool is_signed_integer(Scalar type);

}  // namespace swell
