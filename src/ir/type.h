#pragma once

#include <cstdint>
#include <vector>

#include "layout/layout.h"
#include "swell/scalar.h"

namespace swell::ir {

using layout::Axis;
using layout::Layout;

/// An index into Function::values. It is also the value's symbol in index expressions.
using ValueId = int;
inline constexpr ValueId kNoValue = -1;

/// The type of a value, at any level.
struct Type {
  enum class Kind : std::uint8_t {
    /// Numbers in registers: a tile, or with no axes a scalar or (in thread IR) a short vector.
    tile,
    /// One of the kernel's buffers.
    global,
    /// An array in the workgroup's shared memory.
    shared,
  };

  Scalar element = Scalar::i32;
  /// Operations match a tile's axes by dimension, not by position. Extents are 0 until tile sizes are known.
  /// A shared array has its physical shape here once that is resolved, and no axes before.
  std::vector<Axis> axes;
  Kind kind = Kind::tile;
  /// Of a tile in distributed IR, and of a shared array.
  Layout layout;
  /// The elements of a vector in thread IR: any number of 32-bit ones, or two of 16 bits.
  int width = 1;

  bool is_scalar() const { return kind == Kind::tile && axes.empty(); }
  bool has_dim(int dim) const;
  /// The extent along `dim`, which the type has.
  std::int64_t extent(int dim) const;
  /// The product of the extents.
  std::int64_t elements() const;
  /// Of a shared array.
  std::int64_t bytes() const { return elements() * byte_size(element); }

  bool operator==(const Type&) const = default;
};

/// The `dim` of a shared array's axis that is no dimension of the kernel.
inline int anonymous_dim(std::size_t axis) { return layout::kPartial - 1 - static_cast<int>(axis); }

/// The type of a vector in thread IR.
inline Type vector_of(Scalar element, int width) { return {.element = element, .width = width}; }

}  // namespace swell::ir
