#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "swell/dim.h"
#include "swell/error.h"
#include "swell/index.h"
#include "swell/scalar.h"

namespace swell {

/// A value in a kernel: one workgroup's block of elements along some dimensions, or a scalar along none.
/// Operations match dimensions by name and broadcast along those that an operand lacks.
class Tile {
 public:
  Scalar type() const { return type_; }

 private:
  friend struct Internal;
  Tile(std::uint64_t trace, int value, Scalar type) : trace_(trace), value_(value), type_(type) {}

  std::uint64_t trace_;
  int value_;
  Scalar type_;
};

/// What arithmetic takes: a tile, an index (as i32), or a number, which gets the other operand's type.
class Operand {
 public:
  Operand(const Tile& tile, Location location = std::source_location::current())
      : value_(tile), location_(location) {}
  Operand(const Index& index, Location location = std::source_location::current())
      : value_(index), location_(location) {}
  template <std::integral Integer>
  Operand(Integer number, Location location = std::source_location::current())
      : value_(static_cast<std::int64_t>(number)), location_(location) {}
  Operand(double number, Location location = std::source_location::current())
      : value_(number), location_(location) {}

 private:
  friend struct Internal;

  std::variant<std::int64_t, double, Tile, Index> value_;
  Location location_;
};

/// A tile with `value` in every element.
Tile full(Scalar type, const std::vector<Dim>& dims, const Operand& value);
Tile zeros(Scalar type, const std::vector<Dim>& dims, Location location = std::source_location::current());

/// Arithmetic on two operands of one type: i32, u32, i64, f16, bf16 or f32. Nothing converts silently.
/// Integers wrap, divide toward zero and give 0 for a divisor of 0. Floats round once, to nearest even.
Tile operator+(const Operand& a, const Operand& b);
Tile operator-(const Operand& a, const Operand& b);
Tile operator*(const Operand& a, const Operand& b);
Tile operator/(const Operand& a, const Operand& b);
Tile operator%(const Operand& a, const Operand& b);
Tile operator-(const Operand& a);
Tile abs(const Operand& a);
/// NaN if either operand is.
Tile minimum(const Operand& a, const Operand& b);
Tile maximum(const Operand& a, const Operand& b);

/// On integers, and but for the shifts on booleans. A shift by the type's width or more shifts all bits out.
Tile operator&(const Operand& a, const Operand& b);
Tile operator|(const Operand& a, const Operand& b);
Tile operator^(const Operand& a, const Operand& b);
Tile operator<<(const Operand& a, const Operand& b);
Tile operator>>(const Operand& a, const Operand& b);
Tile operator!(const Operand& condition);

/// Boolean tiles. Indices are compared exactly, and at compile time where that can be proved.
Tile operator==(const Operand& a, const Operand& b);
Tile operator!=(const Operand& a, const Operand& b);
Tile operator<(const Operand& a, const Operand& b);
Tile operator<=(const Operand& a, const Operand& b);
Tile operator>(const Operand& a, const Operand& b);
Tile operator>=(const Operand& a, const Operand& b);
Tile select(const Operand& condition, const Operand& if_true, const Operand& if_false);

/// On f32: a * b + c, rounded once.
Tile fma(const Operand& a, const Operand& b, const Operand& c);
/// On f32, correctly rounded.
Tile sqrt(const Operand& a);
/// On f32. A GPU approximates these, so devices may differ in the last bits.
Tile exp(const Operand& a);
Tile exp2(const Operand& a);
Tile log2(const Operand& a);
Tile reciprocal(const Operand& a);
Tile sigmoid(const Operand& a);
/// As `exp2`, but zero where that is below 2^-126, which makes it one instruction on a GPU.
Tile exp2_normal(const Operand& a);

/// The nearest value of `type`, ties to even. Floats become integers toward zero, saturating; NaN gives 0.
/// 8-bit floats come only from floats, and saturate too, but e5m2 keeps an infinity.
Tile cast(const Operand& value, Scalar type);
/// The same bits as another type of the same size.
Tile bitcast(const Operand& value, Scalar type);
/// `value` repeated along those of `dims` that it lacks.
Tile broadcast(const Operand& value, const std::vector<Dim>& dims);

/// `value` times a finite f32 `factor`, as f32. As an operand of `mma` it keeps `value`'s type, and the
/// factor is applied to sums: it must be constant along the summed dimension, or in aligned blocks of it.
Tile scaled(const Tile& value, const Operand& factor);

/// The numbers of an MX format, as a `scaled` bf16 tile. Chips that have such products take the bytes as they
/// are. `data` is e4m3, or u8 for FP4: the byte that holds the element at `position`, in its low half if that
/// is even. `scales` is the u8 E8M0 byte of each element's block of 32.
Tile block_scaled(const Tile& data, const Tile& scales, const Index& position,
                  Location location = std::source_location::current());

/// The f32 `accumulator` plus the sum of a * b over the one dimension that the accumulator lacks.
/// The operands have one type, but for 8-bit floats, which go with any. For i8 the accumulator is i32, and
/// wraps.
Tile mma(const Tile& a, const Tile& b, const Tile& accumulator,
         Location location = std::source_location::current());

/// Reductions over the elements of the current tile that exist along `dim`.
Tile sum(const Tile& value, const Dim& dim, Location location = std::source_location::current());
Tile max(const Tile& value, const Dim& dim, Location location = std::source_location::current());
Tile min(const Tile& value, const Dim& dim, Location location = std::source_location::current());

/// Gives `value` a name, by which a schedule can stage it.
Tile named(const std::string& name, const Tile& value, Location location = std::source_location::current());

}  // namespace swell
