#include "passes/map_grid.h"

#include <algorithm>
#include <map>
#include <utility>

#include "index/condition.h"
#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/facts.h"
#include "passes/touches.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// The launch checks that a grid has no more workgroups.
constexpr std::int64_t kMaxWorkgroups = index::kInt32Range.high;

/// A symbol for a count of workgroups or tiles that is at most `most`.
Expr bounded(ir::Builder& builder, const Expr& count, std::int64_t most = kMaxWorkgroups) {
  return count.is_constant() ? count : builder.opaque(count, {0, std::min(most, count.range().high)});
}

struct Division {
  Expr quotient, remainder;
};

/// Of two counts. The divisor is not 0 in any workgroup that runs.
Division divide(ir::Builder& builder, const Expr& dividend, const Expr& divisor) {
  if (const auto constant = divisor.as_constant()) {
    return {dividend / std::max<std::int64_t>(1, *constant), dividend % std::max<std::int64_t>(1, *constant)};
  }
  const ir::ValueId quotient = builder.add(
      {Opcode::divide, {builder.index(dividend, Scalar::u32), builder.index(divisor, Scalar::u32)}},
      {Scalar::u32}, {0, dividend.range().high});
  const Expr symbol = builder.function().symbol(quotient);
  return {symbol, bounded(builder, dividend - symbol * divisor, divisor.range().high - 1)};
}

/// Counts of clusters, or a cluster's coordinates, by grid dimension.
using PerGridDim = std::map<int, Expr>;

/// The last dimension changes fastest. A band's dimension changes faster still, but only within the band.
PerGridDim locate(ir::Builder& builder, Expr number, PerGridDim counts, int band_dim, std::int64_t band) {
  PerGridDim place;
  if (counts.contains(band_dim)) {
    const Expr along = bounded(builder, counts.extract(band_dim).mapped());
    Expr across = 1;
    for (const auto& [dim, count] : counts) across = across * count;
    across = bounded(builder, across);
    const Expr first =
        bounded(builder, divide(builder, number, across).quotient / band * band, along.range().high);
    const Expr width = along % band == 0 ? band : bounded(builder, index::min(along - first, band));
    const Division inside = divide(builder, bounded(builder, number - first * across), width);
    place[band_dim] = first + inside.remainder;
    number = inside.quotient;
  }
  for (auto entry = counts.rbegin(); entry != counts.rend(); ++entry) {
    const bool slowest = std::next(entry) == counts.rend();
    const Division division = slowest ? Division{0, number} : divide(builder, number, entry->second);
    place[entry->first] = division.remainder;
    number = division.quotient;
  }
  return place;
}

/// Keeps the workgroups that only fill up the last cluster from writing any tensor, and from reading what is
/// there only for tiles that exist: shared tensors, and unchecked indices. They still take part in staging.
void guard_surplus_tiles(ir::Function& function, const Expr& exists) {
  ir::ValueSet sources;
  for (const ir::Op& op : function.body.ops) {
    if (op.code == Opcode::tile_index && op.get<ir::Along>().cluster > 1) sources.insert(op.result());
  }
  const ir::ValueSet by_rank = ir::dependents(function.body, sources);
  const Placements placements = placements_of(function.body);
  const auto is_harmful = [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr) return false;
    if (access->buffer != ir::kSharedMemory)
      return op.code != Opcode::load || (access->unchecked && by_rank.contains(op.result()));
    return op.code != Opcode::store && rings_read(op, placements).empty();
  };
  ir::walk(function.body, [&](ir::Op& op) {
    if (op.code == Opcode::copy_out || is_harmful(op)) op.guards.push_back(exists);
  });
}

int dim_of(const ir::Function& function, const lang::PerDim& directive) {
  if (directive.empty()) return -1;
  return static_cast<int>(
      std::ranges::find(function.dimensions, directive.begin()->first, &ir::Dimension::name) -
      function.dimensions.begin());
}

}  // namespace

void map_grid(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  const int cluster = function.grid.cluster, cluster_dim = dim_of(function, schedule.cluster);
  const int band_dim = dim_of(function, schedule.bands);
  const std::int64_t band_tiles = band_dim < 0 ? 1 : schedule.bands.begin()->second.value;
  PerGridDim counts;
  Expr clusters = 1;
  for (int dim = 0; dim < std::ssize(function.dimensions); ++dim) {
    if (!function.dimensions[dim].on_grid) continue;
    counts[dim] = index::ceil_div(tile_count(function.dimensions[dim]), dim == cluster_dim ? cluster : 1);
    clusters = clusters * counts[dim];
  }
  function.grid.workgroups = clusters * cluster;

  std::vector<ir::Op> outer, tile;
  ir::Builder outside(function, outer), inside(function, tile);
  const std::int64_t most =
      std::clamp<std::int64_t>(function.grid.workgroups.range().high, cluster, kMaxWorkgroups);
  // A persistent grid may be launched with more workgroups than there are tiles.
  const Expr workgroup =
      outside.hardware(ir::Hardware::workgroup, function.grid.persistent != 0 ? kMaxWorkgroups : most);
  const Expr rank = outside.opaque(workgroup % cluster, {0, cluster - 1});
  Expr number = workgroup / cluster;
  ir::Op loop{.code = Opcode::loop, .attribute = ir::Loop{.over_grid = true}};
  if (function.grid.persistent != 0) {
    loop.indices = {number, bounded(outside, clusters),
                    outside.hardware(ir::Hardware::workgroup_count, kMaxWorkgroups) / cluster};
    loop.regions.push_back({{ir::add_counter(function, 0, loop.indices[1])}, {}});
    number = function.symbol(loop.regions.front().arguments.front());
  }

  if (schedule.spread_over_dies && target.dies > 1) {
    // Die d gets every number that is d modulo the dies, and makes of those a run of its own.
    const Expr count = bounded(inside, clusters), die = number % target.dies;
    number = bounded(
        inside, die * (count / target.dies) + index::min(die, count % target.dies) + number / target.dies,
        most - 1);
  }
  PerGridDim place = locate(inside, number, counts, band_dim,
                            band_dim == cluster_dim ? (band_tiles + cluster - 1) / cluster : band_tiles);
  for (auto& [dim, coordinate] : place)
    coordinate = bounded(inside, coordinate, counts[dim].range().high - 1);
  if (cluster_dim >= 0) {
    place[cluster_dim] = place[cluster_dim] * cluster + rank;
    const Expr tiles = tile_count(function.dimensions[cluster_dim]);
    if (tiles % cluster != 0) guard_surplus_tiles(function, tiles - 1 - place[cluster_dim]);
  }
  ir::Mapping mapping(function);
  for (ir::Op& op : std::exchange(function.body.ops, {})) {
    if (op.code == Opcode::tile_index) {
      mapping.set_symbol(op.result(), place.at(op.get<ir::Along>().dim));
    } else {
      (op.code == Opcode::allocate && op.get<ir::Placement>().ring >= 0 ? outer : tile)
          .push_back(std::move(op));
    }
  }
  if (loop.regions.empty()) {
    std::ranges::move(tile, std::back_inserter(outer));
  } else {
    tile.push_back({Opcode::yield});
    loop.regions.front().ops = std::move(tile);
    outer.push_back(std::move(loop));
  }
  function.body.ops = std::move(outer);
  mapping.apply(function.body);
}

}  // namespace swell::passes
