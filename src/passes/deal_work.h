#pragma once

#include <optional>

#include "ir/builder.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// A workgroup's part in a tile whose sum is split.
struct Share {
  /// Which of how many. Where `steps` is empty, the last ones may turn out to have none.
  Expr part = 0, parts = 1;
  /// The parts have neighbouring slots for their sums, and one counter.
  Expr first_slot, counter;
  /// How many of those the launch needs, in terms of parameters.
  Expr slots, counters;
  /// Its first step, and the one after its last. If empty, the parts are equally long.
  std::optional<std::pair<Expr, Expr>> steps;
};

/// What a workgroup does at one time.
struct Deal {
  /// The number of its tile, or of its cluster of tiles, and its rank in that.
  Expr number, rank;
  Share share;
  /// A persistent workgroup's loop, whose body has no operations yet.
  std::optional<ir::Op> loop;
};

/// Whether the number of workgroups that a launch starts decides how sums are split. Such a grid is
/// persistent.
bool splits_at_launch(const lang::Directives& schedule);

/// Deals `count` tiles, or clusters of them, to workgroups, and sizes the grid. `steps` is the length of the
/// loop that the schedule splits, if parameters alone decide it. The two builders are outside and inside the
/// loop.
Deal deal_work(ir::Builder& outside, ir::Builder& inside, const Expr& count, const std::optional<Expr>& steps,
               const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
