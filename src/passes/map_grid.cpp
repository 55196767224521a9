#include "passes/map_grid.h"

#include <algorithm>
#include <map>
#include <utility>

#include "index/condition.h"
#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/check_split.h"
#include "passes/deal_work.h"
#include "passes/facts.h"
#include "passes/split_sums.h"
#include "passes/touches.h"

namespace swell::passes {
namespace {

using ir::Opcode;

struct Division {
  Expr quotient, remainder;
};

/// Of two counts. The divisor is not 0 in any workgroup that runs.
Division divide(ir::Builder& builder, const Expr& dividend, const Expr& divisor) {
  const Expr quotient = builder.quotient(dividend, divisor);
  if (const auto constant = divisor.as_constant())
    return {quotient, dividend % std::max<std::int64_t>(1, *constant)};
  return {quotient, builder.bounded(dividend - quotient * divisor, divisor.range().high - 1)};
}

/// Counts of clusters, or a cluster's coordinates, by grid dimension.
using PerGridDim = std::map<int, Expr>;

/// The last dimension changes fastest. A band's dimension changes faster still, but only within the band.
PerGridDim locate(ir::Builder& builder, Expr number, PerGridDim counts, int band_dim, std::int64_t band) {
  PerGridDim place;
  if (counts.contains(band_dim)) {
    const Expr along = builder.bounded(counts.extract(band_dim).mapped());
    Expr across = 1;
    for (const auto& [dim, count] : counts) across = across * count;
    across = builder.bounded(across);
    const Expr first =
        builder.bounded(divide(builder, number, across).quotient / band * band, along.range().high);
    const Expr width = along % band == 0 ? band : builder.bounded(index::min(along - first, band));
    const Division inside = divide(builder, builder.bounded(number - first * across), width);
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
    if (op.code == Opcode::copy_out || op.code == Opcode::record || is_harmful(op))
      op.guards.push_back(exists);
  });
}

/// Makes `place`, which counts pairs of tiles, the later of its pair and then the earlier, and gives the loop
/// that takes the two. The middle one of an odd number is a pair by itself.
ir::Op mirror(ir::Builder& inside, std::vector<ir::Op>& body, const Expr& tiles, Expr& place) {
  ir::Function& function = inside.function();
  const Expr sides = tiles % 2 == 0 ? 2 : inside.bounded(index::min(tiles - place * 2, 2));
  const ir::ValueId side = ir::add_counter(function, 0, sides);
  const Expr later = tiles - 1 - place;
  place = ir::Builder(function, body)
              .opaque(later - function.symbol(side) * (later - place), {0, tiles.range().high - 1});
  return {.code = Opcode::loop,
          .indices = {0, sides, 1},
          .attribute = ir::Loop{.over_grid = true},
          .regions = {{{side}, {}}}};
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
  const int band_dim = dim_of(function, schedule.bands), mirror_dim = dim_of(function, schedule.mirror);
  const std::int64_t band_tiles = band_dim < 0 ? 1 : schedule.bands.begin()->second.value;
  PerGridDim counts;
  Expr clusters = 1;
  for (int dim = 0; dim < std::ssize(function.dimensions); ++dim) {
    if (!function.dimensions[dim].on_grid) continue;
    counts[dim] = index::ceil_div(tile_count(function.dimensions[dim]), dim == cluster_dim  ? cluster
                                                                        : dim == mirror_dim ? 2
                                                                                            : 1);
    clusters = clusters * counts[dim];
  }

  std::vector<ir::Op> outer;
  ir::Block tile;
  ir::Builder outside(function, outer), inside(function, tile.ops);
  Deal deal = deal_work(outside, inside, clusters, check_split(function, schedule), schedule, target);
  PerGridDim place = locate(inside, deal.number, counts, band_dim,
                            band_dim == cluster_dim ? (band_tiles + cluster - 1) / cluster : band_tiles);
  for (auto& [dim, coordinate] : place) coordinate = inside.bounded(coordinate, counts[dim].range().high - 1);
  if (cluster_dim >= 0) {
    place[cluster_dim] = place[cluster_dim] * cluster + deal.rank;
    const Expr tiles = tile_count(function.dimensions[cluster_dim]);
    if (tiles % cluster != 0) guard_surplus_tiles(function, tiles - 1 - place[cluster_dim]);
  }
  std::vector<ir::Op> work;
  std::optional<ir::Op> pair;
  if (mirror_dim >= 0)
    pair = mirror(inside, work, tile_count(function.dimensions[mirror_dim]), place[mirror_dim]);
  ir::Mapping mapping(function);
  for (ir::Op& op : std::exchange(function.body.ops, {})) {
    if (op.code == Opcode::tile_index) {
      mapping.set_symbol(op.result(), place.at(op.get<ir::Along>().dim));
    } else {
      (op.code == Opcode::allocate && op.get<ir::Placement>().ring >= 0 ? outer
       : pair                                                           ? work
                                                                        : tile.ops)
          .push_back(std::move(op));
    }
  }
  if (pair) {
    work.push_back({Opcode::yield});
    pair->regions.front().ops = std::move(work);
    tile.ops.push_back(*std::move(pair));
  }
  if (deal.share.parts != 1) split_sums(function, tile, deal.share, schedule);
  if (deal.loop) {
    tile.ops.push_back({Opcode::yield});
    deal.loop->regions.front().ops = std::move(tile.ops);
    outer.push_back(*std::move(deal.loop));
  } else {
    std::ranges::move(tile.ops, std::back_inserter(outer));
  }
  function.body.ops = std::move(outer);
  mapping.apply(function.body);
}

}  // namespace swell::passes
