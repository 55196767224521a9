#include "passes/deal_work.h"

#include <algorithm>

#include "support/error.h"
#include "support/sizes.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// The launch checks that a grid has no more workgroups.
constexpr std::int64_t kMaxWorkgroups = index::kInt32Range.high;
// A stream counts units of steps in 31 bits: so many workgroups times so many units in a tile.
constexpr std::int64_t kMaxStreams = 1 << 14, kMaxUnits = 1 << 16;

/// Die d gets every number that is d modulo the dies, and makes of those a run of its own.
Expr spread(ir::Builder& builder, const Expr& number, const Expr& total, int dies) {
  if (dies == 1) return number;
  const Expr count = builder.bounded(total), die = number % dies;
  return builder.bounded(die * (count / dies) + index::min(die, count % dies) + number / dies,
                         count.range().high - 1);
}

ir::Op grid_loop(ir::Function& function, const Expr& begin, const Expr& end, const Expr& step) {
  return {.code = Opcode::loop,
          .indices = {begin, end, step},
          .attribute = ir::Loop{.over_grid = true},
          .regions = {{{ir::add_counter(function, 0, end)}, {}}}};
}

Expr counter_of(const ir::Function& function, const ir::Op& loop) {
  return function.symbol(loop.regions.front().arguments.front());
}

/// No more parts than steps, and if their number is known, none that would be left without one.
Expr useful_parts(std::int64_t wanted, const std::optional<Expr>& steps) {
  if (!steps) return wanted;
  const Expr most = index::max(*steps, 1);
  const std::optional<std::int64_t> known = most.as_constant();
  return known ? ceil_div(*known, ceil_div(*known, wanted)) : index::min(most, wanted);
}

/// Each tile has the same number of parts, and those are neighbours.
Deal deal_evenly(ir::Builder& outside, ir::Builder& inside, const Expr& count, const Expr& parts, int dies) {
  ir::Function& function = outside.function();
  ir::Grid& grid = function.grid;
  const Expr items = count * parts;
  grid.workgroups = items * grid.cluster;
  const std::int64_t most =
      std::clamp<std::int64_t>(grid.workgroups.range().high, grid.cluster, kMaxWorkgroups);
  // A persistent grid may be launched with more workgroups than there are tiles.
  const Expr workgroup =
      outside.hardware(ir::Hardware::workgroup, grid.persistent != 0 ? kMaxWorkgroups : most);
  Deal deal{workgroup / grid.cluster, outside.opaque(workgroup % grid.cluster, {0, grid.cluster - 1})};
  if (grid.persistent != 0) {
    const Expr end = outside.bounded(items);
    deal.loop = grid_loop(function, deal.number, end,
                          outside.hardware(ir::Hardware::workgroup_count, kMaxWorkgroups) / grid.cluster);
    deal.number = counter_of(function, *deal.loop);
  }
  deal.number = spread(inside, deal.number, items, dies);
  if (parts == 1) return deal;
  Share& share = deal.share;
  share = {.parts = parts.is_constant() ? parts : inside.opaque(parts, parts.range()),
           .slots = items,
           .counters = count};
  share.counter = inside.bounded(inside.quotient(deal.number, share.parts), count.range().high - 1);
  share.part = inside.bounded(deal.number - share.counter * share.parts, parts.range().high - 1);
  share.first_slot = inside.bounded(share.counter * share.parts);
  deal.number = share.counter;
  return deal;
}

/// Whole rounds of tiles go one to a workgroup. The steps of the tiles that are left, fewer than there are
/// workgroups, are laid end to end and cut into equal runs, each of which therefore meets at most two tiles.
Deal deal_stream(ir::Builder& outside, ir::Builder& inside, const Expr& count, const Expr& loop_steps,
                 std::int64_t parts, int dies) {
  ir::Function& function = outside.function();
  function.grid.workgroups = index::min(count * useful_parts(parts, loop_steps), kMaxStreams);
  function.parameters.push_back(
      {ir::Parameter::Kind::workgroups, function.add_value({Scalar::i32}, {1, kMaxStreams})});
  const Expr streams = function.symbol(function.parameters.back().value);
  const Expr own = spread(outside, outside.hardware(ir::Hardware::workgroup, kMaxStreams), streams, dies);

  const Expr tiles = outside.bounded(count), rounds = outside.quotient(tiles, streams);
  const Expr steps = outside.bounded(index::max(loop_steps, 0));
  const Expr unit = outside.bounded(steps / kMaxUnits + 1);
  const Expr units = outside.bounded(index::max(outside.quotient(steps + unit - 1, unit), 1), kMaxUnits);
  const Expr total = outside.bounded(outside.bounded(tiles - rounds * streams, kMaxStreams - 1) * units);
  const Expr run = outside.bounded(
      index::max(outside.quotient(total + streams - 1, streams), index::ceil_div(units, parts)), kMaxUnits);
  const Expr begin = outside.bounded(index::min(own * run, total)),
             end = outside.bounded(index::min(begin + run, total));
  const Expr first_tile = outside.bounded(outside.quotient(begin, units), kMaxStreams - 1);
  const Expr met = outside.bounded(outside.quotient(end + units - 1, units) - first_tile, 2);

  ir::Op loop = grid_loop(function, 0, outside.bounded(rounds + met), 1);
  const Expr turn = counter_of(function, loop);
  const ir::ValueId is_whole = inside.test({rounds - 1 - turn});
  const auto either = [&](const Expr& whole, const Expr& shared, const index::Range& range) {
    return function.symbol(inside.add({Opcode::select, {is_whole, inside.index(whole), inside.index(shared)}},
                                      {Scalar::i32}, range));
  };
  const Expr tile = inside.bounded(first_tile + index::max(turn - rounds, 0), kMaxStreams - 1);
  const Expr start = inside.bounded(tile * units), first_stream = inside.quotient(start, run);
  const std::int64_t most_parts = std::min({parts + 1, units.range().high, kMaxStreams});
  const index::Range in_loop{0, steps.range().high};
  // Each later part of any tile has a later stream or a later tile, so their sum tells the slots apart.
  const Share share{either(0, own - first_stream, {0, most_parts - 1}),
                    either(1, inside.quotient(start + units - 1, run) - first_stream + 1, {1, most_parts}),
                    inside.bounded(first_stream + tile, 2 * kMaxStreams),
                    tile,
                    streams * 2,
                    streams,
                    {{either(0, index::min(index::max(begin - start, 0) * unit, steps), in_loop),
                      either(steps, index::min((end - start) * unit, steps), in_loop)}}};
  return {either(turn * streams + own, rounds * streams + tile, {0, tiles.range().high - 1}), 0, share,
          std::move(loop)};
}

}  // namespace

Deal deal_work(ir::Builder& outside, ir::Builder& inside, const Expr& count, const std::optional<Expr>& steps,
               const lang::Directives& schedule, const target::Target& target) {
  const int dies = schedule.spread_over_dies ? target.dies : 1;
  if (schedule.split.empty()) return deal_evenly(outside, inside, count, 1, dies);
  const auto& [name, wanted] = *schedule.split.begin();
  const Expr parts = useful_parts(wanted.value, steps);
  if (parts == 1) return deal_evenly(outside, inside, count, 1, dies);
  if (schedule.reduction == Reduction::stream) {
    if (!steps) {
      fail_at(
          wanted.location,
          "a stream needs loops of one length, and the one over {} depends on the tile; split it in order",
          name);
    }
    return deal_stream(outside, inside, count, *steps, wanted.value, dies);
  }
  if (schedule.reduction != Reduction::cluster) return deal_evenly(outside, inside, count, parts, dies);
  outside.function().grid.cluster = static_cast<int>(parts.range().high);
  Deal deal = deal_evenly(outside, inside, count, 1, dies);
  deal.share = {deal.rank, parts.range().high};
  return deal;
}

}  // namespace swell::passes
