#pragma once

#include "swell/tile.h"

// Operations on the order of a tile's elements along one dimension. They take f32, i32 or u32, and see only
// the elements of the current tile that exist.

namespace swell {

/// The `position` of the first element that `max` or `min` would give, as i32. So a NaN wins in both, and -0
/// is below +0.
Tile arg_max(const Tile& value, const Dim& dim, Location location = std::source_location::current());
Tile arg_min(const Tile& value, const Dim& dim, Location location = std::source_location::current());

/// Elements, and their positions as i32.
struct Ranked {
  Tile values, positions;
};

/// The largest elements along `dim`, in falling order along `ranks`, which takes its place. NaN comes first,
/// and of equal elements the earlier. Ranks beyond the last element get the position -1 and the value 0.
Ranked top_k(const Tile& value, const Dim& dim, const Dim& ranks,
             Location location = std::source_location::current());

/// For each element, the sum of itself and those before it along `dim`. Floats are added in an order that is
/// the same on every device. The tile passes through shared memory.
Tile prefix_sum(const Tile& value, const Dim& dim, Location location = std::source_location::current());

}  // namespace swell
