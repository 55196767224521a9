#pragma once

#include <functional>
#include <vector>

#include "swell/tile.h"

namespace swell {

/// Several values that a loop carries or a branch gives.
using Tiles = std::vector<Tile>;

/// The part of a dimension that a loop walks: all of it, or the elements from `begin` up to `end`.
/// The bounds are scalars, and may come from values that the kernel has read.
struct Span {
  Span(Dim whole) : dim(std::move(whole)) {}
  Span(Dim part, const Index& first, const Index& limit) : dim(std::move(part)), begin(first), end(limit) {}

  Dim dim;
  std::optional<Index> begin, end;
};

/// Runs `body` for each tile of `span`, in order, and gives the last values carried. `body` is called once,
/// to trace it. Elements outside the span do not exist.
Tiles iterate(const Span& span, const Tiles& initial, const std::function<Tiles(const Tiles&)>& body,
              Location location = std::source_location::current());
Tile iterate(const Span& span, const Tile& initial, const std::function<Tile(const Tile&)>& body,
             Location location = std::source_location::current());
void iterate(const Span& span, const std::function<void()>& body,
             Location location = std::source_location::current());

/// Runs `body` with each counter from `begin` up to `end`.
Tiles repeat(const Index& begin, const Index& end, const Tiles& initial,
             const std::function<Tiles(const Index&, const Tiles&)>& body,
             Location location = std::source_location::current());

/// Runs `body` for as long as `condition` gives a true scalar for the values carried, and gives the last
/// ones. `condition` is traced twice: for the initial values, and at the end of a step.
Tiles repeat_while(const std::function<Tile(const Tiles&)>& condition, const Tiles& initial,
                   const std::function<Tiles(const Tiles&)>& body,
                   Location location = std::source_location::current());

/// Runs one of two bodies, by a scalar condition, and gives its values.
Tiles branch(const Tile& condition, const std::function<Tiles()>& if_true,
             const std::function<Tiles()>& if_false, Location location = std::source_location::current());

/// Runs `body` if the scalar `condition` holds.
void when(const Tile& condition, const std::function<void()>& body,
          Location location = std::source_location::current());

}  // namespace swell
