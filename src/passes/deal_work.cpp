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

/// A quotient of parameters, at most `most`. The launch works it out, since a division in the kernel holds up
/// every thread's start.
Expr launch_quotient(ir::Function& function, const Expr& numerator, const Expr& denominator,
                     std::int64_t most) {
  if (denominator.is_constant()) {
    Expr known = numerator / std::max<std::int64_t>(1, denominator.constant());
    if (known.is_constant()) return known;
  }
  const index::Range range{0, std::clamp<std::int64_t>(numerator.range().high, 0, most)};
  function.parameters.push_back({.kind = ir::Parameter::Kind::quotient,
                                 .value = function.add_value({Scalar::i32}, range),
                                 .numerator = numerator,
                                 .denominator = denominator});
  return function.symbol(function.parameters.back().value);
}

/// The same, rounded up, and at least 1.
Expr launch_share(ir::Function& function, const Expr& numerator, const Expr& denominator, std::int64_t most) {
  return launch_quotient(function, index::max(numerator - 1, 0), denominator, most - 1) + 1;
}

/// Whole rounds of tiles go one to a workgroup, and fewer tiles than workgroups are left over.
struct Rounds {
  Expr tiles, steps, workgroups, whole, left_over;
};

Rounds deal_rounds(ir::Builder& outside, const Expr& count, const Expr& steps, std::int64_t parts) {
  ir::Function& function = outside.function();
  function.grid.workgroups = index::min(count * useful_parts(parts, steps), kMaxStreams);
  function.parameters.push_back(
      {ir::Parameter::Kind::workgroups, function.add_value({Scalar::i32}, {1, kMaxStreams})});
  const Expr workgroups = function.symbol(function.parameters.back().value);
  const Expr whole = launch_quotient(function, count, workgroups, kMaxWorkgroups);
  return {outside.bounded(count), outside.bounded(steps), workgroups, whole,
          launch_quotient(function, count - whole * workgroups, 1, kMaxStreams - 1)};
}

/// The turns of `loop` take the whole rounds first, and then `share` of a `tile` among those left over.
Deal after_rounds(ir::Builder& inside, const Rounds& rounds, const Expr& own, ir::Op loop, const Expr& tile,
                  Share share, std::int64_t most_parts) {
  ir::Function& function = inside.function();
  const Expr turn = counter_of(function, loop);
  const ir::ValueId is_whole = inside.test({rounds.whole - 1 - turn});
  const auto either = [&](const Expr& whole, const Expr& shared, const index::Range& range) {
    return function.symbol(inside.add({Opcode::select, {is_whole, inside.index(whole), inside.index(shared)}},
                                      {Scalar::i32}, range));
  };
  const index::Range in_loop{0, rounds.steps.range().high};
  const auto [begin, end] = share.steps.value_or(std::pair<Expr, Expr>());
  share.part = either(0, share.part, {0, most_parts - 1});
  share.parts = either(1, share.parts, {1, most_parts});
  share.steps = {either(0, index::min(begin, rounds.steps), in_loop),
                 either(rounds.steps, index::min(end, rounds.steps), in_loop)};
  return {either(turn * rounds.workgroups + own, rounds.whole * rounds.workgroups + tile,
                 {0, rounds.tiles.range().high - 1}),
          0, share, std::move(loop)};
}

/// The steps of the left-over tiles are laid end to end and cut into equal runs, each of which therefore
/// meets at most two tiles.
Deal deal_stream(ir::Builder& outside, ir::Builder& inside, const Expr& count, const Expr& steps,
                 std::int64_t parts, int dies) {
  ir::Function& function = outside.function();
  const Rounds rounds = deal_rounds(outside, count, steps, parts);
  const Expr& streams = rounds.workgroups;
  const Expr own = spread(outside, outside.hardware(ir::Hardware::workgroup, kMaxStreams), streams, dies);
  const Expr unit = launch_share(function, steps, kMaxUnits, kMaxWorkgroups);
  const Expr units = launch_share(function, steps, unit, kMaxUnits), total = rounds.left_over * units;
  const Expr run = outside.bounded(
      index::max(launch_share(function, total, streams, kMaxUnits), index::ceil_div(units, parts)),
      kMaxUnits);
  const Expr begin = outside.bounded(index::min(own * run, total)),
             end = outside.bounded(index::min(begin + run, total));
  const Expr first_tile = outside.bounded(outside.quotient(begin, units), kMaxStreams - 1);
  const Expr met = outside.bounded(outside.quotient(end + units - 1, units) - first_tile, 2);

  ir::Op loop = grid_loop(function, 0, outside.bounded(rounds.whole + met), 1);
  const Expr tile =
      inside.bounded(first_tile + index::max(counter_of(function, loop) - rounds.whole, 0), kMaxStreams - 1);
  const Expr start = inside.bounded(tile * units), first_stream = inside.quotient(start, run);
  // Each later part of any tile has a later stream or a later tile, so their sum tells the slots apart.
  const Share share{own - first_stream,
                    inside.quotient(start + units - 1, run) - first_stream + 1,
                    inside.bounded(first_stream + tile, 2 * kMaxStreams),
                    tile,
                    streams * 2,
                    streams,
                    {{index::max(begin - start, 0) * unit, (end - start) * unit}}};
  return after_rounds(inside, rounds, own, std::move(loop), tile, share,
                      std::min({parts + 1, units.range().high, kMaxStreams}));
}

/// Each left-over tile gets the same number of workgroups, which are neighbours.
Deal deal_fill(ir::Builder& outside, ir::Builder& inside, const Expr& count, const Expr& steps,
               std::int64_t wanted, int dies) {
  ir::Function& function = outside.function();
  const Rounds rounds = deal_rounds(outside, count, steps, wanted);
  const std::int64_t most_parts = std::min({wanted, steps.range().high, kMaxStreams});
  const Expr room = launch_quotient(function, rounds.workgroups, rounds.left_over, kMaxStreams);
  const Expr each = launch_share(function, steps, index::min(room, wanted), kMaxWorkgroups);
  const Expr parts = launch_share(function, steps, each, most_parts);
  const Expr busy = launch_quotient(function, index::min(count * parts, rounds.workgroups), 1, kMaxStreams);
  function.grid.busy = busy;
  const Expr own = spread(outside, outside.hardware(ir::Hardware::workgroup, kMaxStreams), busy, dies);
  const Expr tile = outside.bounded(outside.quotient(own, parts));
  const Expr first_slot = outside.bounded(tile * parts, kMaxStreams - 1);
  const Expr part = outside.bounded(own - first_slot, most_parts - 1);
  const Expr has_part = outside.bounded(index::min(index::max(rounds.left_over - tile, 0), 1));
  const Share share{part,
                    parts,
                    first_slot,
                    tile,
                    rounds.workgroups,
                    rounds.workgroups,
                    {{part * each, (part + 1) * each}}};
  return after_rounds(inside, rounds, own,
                      grid_loop(function, 0, outside.bounded(rounds.whole + has_part), 1), tile, share,
                      most_parts);
}

}  // namespace

bool splits_at_launch(const lang::Directives& schedule) {
  return !schedule.split.empty() &&
         (schedule.reduction == Reduction::stream || schedule.reduction == Reduction::fill);
}

Deal deal_work(ir::Builder& outside, ir::Builder& inside, const Expr& count, const std::optional<Expr>& steps,
               const lang::Directives& schedule, const target::Target& target) {
  const int dies = schedule.spread_over_dies ? target.dies : 1;
  if (schedule.split.empty()) return deal_evenly(outside, inside, count, 1, dies);
  const auto& [name, wanted] = *schedule.split.begin();
  const Expr parts = useful_parts(wanted.value, steps);
  if (parts == 1) return deal_evenly(outside, inside, count, 1, dies);
  if (splits_at_launch(schedule)) {
    if (!steps) {
      fail_at(
          wanted.location,
          "a split that the launch sizes needs loops of one length, and the one over {} depends on the tile; "
          "split it in order",
          name);
    }
    const auto deal = schedule.reduction == Reduction::stream ? deal_stream : deal_fill;
    return deal(outside, inside, count, index::max(*steps, 0), wanted.value, dies);
  }
  if (schedule.reduction != Reduction::cluster) return deal_evenly(outside, inside, count, parts, dies);
  outside.function().grid.cluster = static_cast<int>(parts.range().high);
  Deal deal = deal_evenly(outside, inside, count, 1, dies);
  deal.share = {deal.rank, parts.range().high};
  return deal;
}

}  // namespace swell::passes
