// Arg-max, top-k and prefix sums, made of the language's other operations.
#include "swell/ranking.h"

#include <limits>

#include "lang/scratch.h"
#include "lang/trace.h"
#include "support/error.h"
#include "swell/control.h"

namespace swell {
namespace {

using lang::Trace;

constexpr std::int32_t kLowest = std::numeric_limits<std::int32_t>::min(),
                       kHighest = std::numeric_limits<std::int32_t>::max();

/// The dimensions of a tile that can be ranked or summed along `dim`.
std::vector<Dim> checked_dims(std::string_view name, const Tile& value, const Dim& dim,
                              const Location& location) {
  Trace& trace = Trace::current(location);
  const ir::Type type = trace.type(Internal::value(trace, value, location));
  if (!type.has_dim(trace.dim(dim)))
    fail_at(location, "the tile has no dimension {} for {}", dim.name(), name);
  if (type.element != f32 && type.element != i32 && type.element != u32)
    fail_at(location, "{} takes f32, i32 or u32, not {}; cast first", name, to_string(type.element));
  std::vector<Dim> dims;
  dims.reserve(type.axes.size());
  for (const ir::Axis& axis : type.axes) dims.emplace_back(trace.dim_name(axis.dim));
  return dims;
}

/// Turns the bits of a `type` into an i32 of the same order, and back.
Tile reordered(const Tile& bits, Scalar type) {
  if (type == i32) return bits;
  return type == u32 ? bits ^ kLowest : bits ^ ((bits >> 31) & kHighest);
}

/// An i32 that is larger for a better element. All NaNs are equal, and best.
Tile key_of(const Tile& value, bool wants_largest) {
  const Tile rising = reordered(bitcast(value, i32), value.type());
  const Tile key = wants_largest ? rising : rising ^ -1;
  return value.type() == f32 ? select(value != value, kHighest, key)
                             : key;  // NOLINT(misc-redundant-expression)
}

Tile first_best(const Tile& key, const Dim& dim, const Location& location) {
  return min(select(key == max(key, dim, location), position(dim, location), kHighest), dim, location);
}

}  // namespace

Tile arg_max(const Tile& value, const Dim& dim, Location location) {
  checked_dims("arg_max", value, dim, location);
  return first_best(key_of(value, true), dim, location);
}

Tile arg_min(const Tile& value, const Dim& dim, Location location) {
  checked_dims("arg_min", value, dim, location);
  return first_best(key_of(value, false), dim, location);
}

Ranked top_k(const Tile& value, const Dim& dim, const Dim& ranks, Location location) {
  std::vector<Dim> rows;
  for (const Dim& each : checked_dims("top_k", value, dim, location)) {
    if (each.name() == ranks.name())
      fail_at(location, "the tile already has the dimension {}; give top_k another for its ranks",
              each.name());
    if (each.name() != dim.name()) rows.push_back(each);
  }
  std::vector<Dim> results = rows;
  results.push_back(ranks);
  const Tile key = key_of(value, true);
  const Index place = position(dim, location), rank = position(ranks, location);
  // Each round takes the best of what comes after the last round's, so the tile itself need not be carried.
  const auto next = [&](const Index& round, const Tiles& last) {
    const Tile is_left = (key < last[0]) | ((key == last[0]) & (place > last[1]));
    const Tile best = max(select(is_left, key, kLowest), dim, location);
    const Tile first = min(select(is_left & (key == best), place, kHighest), dim, location);
    return Tiles{best, first, select(rank == round, best, last[2]), select(rank == round, first, last[3])};
  };
  const Tiles found =
      repeat(0, origin(ranks, location) + extent(ranks, location),
             {full(i32, rows, kHighest), full(i32, rows, -1), zeros(i32, results), zeros(i32, results)}, next,
             location);
  const Tile exists = found[3] != kHighest;
  return {select(exists, bitcast(reordered(found[2], value.type()), value.type()), 0),
          select(exists, found[3], -1)};
}

Tile prefix_sum(const Tile& value, const Dim& dim, Location location) {
  const Tensor sums = lang::scratch_for("prefix sums", value.type(),
                                        checked_dims("prefix_sum", value, dim, location), location);
  const Index place = local_position(dim, location);
  // Hillis and Steele's scan: each round doubles the run of elements that a sum covers.
  Index rounds = 0;
  for (std::int64_t run = 1; run < lang::kMaxTile; run *= 2)
    rounds = rounds + min((tile_size(dim, location) - 1) / run, 1);
  const auto widen = [&](const Index& round, const Tiles& own) {
    const Index before = place - Index(full(i32, {}, 1) << round, location);
    write(sums, own[0], {}, location);
    // Adding the zero from before the tile would turn -0 into +0.
    return Tiles{select(before >= 0, read(sums, {.at = {{dim, before}}}, location) + own[0], own[0])};
  };
  return repeat(0, rounds, {value}, widen, location).front();
}

}  // namespace swell
