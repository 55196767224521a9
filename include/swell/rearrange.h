#pragma once

#include <vector>

#include "swell/tensor.h"

// A tile's elements in other places. `slice` and `reshape` move them through shared memory, so where the tile
// comes straight from a tensor, `read` with `at` is cheaper.

namespace swell {

/// The same tile with its dimensions in this order. That changes no result, since operands match by name, but
/// the last one's neighbours go to neighbouring threads.
Tile permute(const Tile& value, const std::vector<Dim>& order,
             Location location = std::source_location::current());

/// Takes each dimension of `at` at an index into the current tile, which may be made of any
/// `local_position`s: one slice, a shift, a transposition or a gather. It gives zero where no such element
/// exists.
Tile slice(const Tile& value, const std::vector<At>& at, Location location = std::source_location::current());

/// Replaces the dimensions `from` by `to`, with the elements of the two tiles in the same row-major order.
/// Their tile sizes have the same product. Elements that do not exist become zeros.
Tile reshape(const Tile& value, const std::vector<Dim>& from, const std::vector<Dim>& to,
             Location location = std::source_location::current());

}  // namespace swell
