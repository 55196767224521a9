#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "ir/function.h"
#include "target/target.h"

namespace swell::passes {

/// The bounding box of an access to a buffer, along the buffer's axes: what staging copies.
struct Box {
  int buffer = 0;
  std::vector<Expr> origin;
  /// How many elements it has, and how far apart they lie in the buffer.
  std::vector<std::int64_t> extents, steps;
  /// Where the balanced dimension runs along one axis: the end of the tile's share, counted from the origin.
  std::optional<ir::Shortening> share;

  std::int64_t elements() const;
};

/// Why the copy engine cannot serve an access.
using Obstacle = std::string;

/// The box of a global read or write. `iotas` are the function's local positions.
std::variant<Box, Obstacle> box_of(const ir::Function& function, const ir::Op& access,
                                   std::span<const Expr> iotas, const target::CopyEngine& engine);

/// One box for both, if that wastes nothing.
std::optional<Box> merge(const Box& a, const Box& b);

/// The buffer's axes in the order of the shared array's: the one whose stride is 1 last.
std::vector<std::size_t> array_order(const ir::Buffer& buffer);

/// The indices of `access` in the shared array that holds `box`.
std::vector<Expr> local_indices(const ir::Function& function, const Box& box, const ir::Type& array,
                                const ir::Op& access, std::span<const Expr> iotas);

/// An array's coordinates as those in a box of `extents`, along the buffer's axes.
std::vector<Expr> box_coordinates(const ir::Buffer& buffer, std::span<const std::int64_t> extents,
                                  const ir::Type& array, std::span<const Expr> coordinates);

/// The shared array for `box`, swizzled where that helps. An axis that `access` takes by exactly one of the
/// tile's dimensions gets that dimension, so that a matrix instruction can read the array in place. Where
/// the digits of one dimension take several axes, the last of those holds them all and the others have one
/// element.
ir::Type array_type(const ir::Function& function, const Box& box, const ir::Op& access,
                    std::span<const Expr> iotas);

/// Places in the box, in the order of the array's axes, as coordinates in the array.
std::vector<Expr> array_coordinates(const ir::Buffer& buffer, const Box& box, const ir::Type& array,
                                    std::vector<Expr> places);

/// How many of the innermost axes the box spans from end to end.
std::size_t whole_axes(const ir::Buffer& buffer, const Box& box);

/// The elements of a box with these extents.
std::int64_t product(const std::vector<std::int64_t>& extents);

/// A swizzle repeats after this many rows.
inline constexpr int kSwizzleRows = 8;

}  // namespace swell::passes
