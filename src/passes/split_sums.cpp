#include "passes/split_sums.h"

#include <algorithm>
#include <tuple>

#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/check_split.h"
#include "passes/join_parts.h"
#include "passes/linear_epilogue.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// The steps that the workgroup takes, and how many parts have any.
struct Steps {
  Expr begin, end, parts;
};

Steps steps_of(ir::Builder& builder, const Share& share, const Expr& all) {
  if (share.steps) return {share.steps->first, share.steps->second, share.parts};
  const Expr count = builder.bounded(index::max(all, 0));
  const Expr each = builder.bounded(index::max(builder.quotient(count + share.parts - 1, share.parts), 1));
  const Expr begin =
      each.is_constant() ? share.part * each : builder.bounded(index::min(share.part * each, count));
  return {begin, index::min(begin + each, count),
          builder.bounded(index::max(builder.quotient(count + each - 1, each), 1), share.parts.range().high)};
}

/// Makes the loop run only those of its steps that are among `steps`. One that counted from 0 still does.
void narrow(ir::Builder& builder, ir::Op& loop, const Steps& steps) {
  ir::Function& function = builder.function();
  const Expr first = loop.indices[0], last = loop.indices[1];
  if (loop.get<ir::Loop>().is_tail) {
    const ValueId is_own = builder.test({first - steps.begin, steps.end - 1 - first});
    const ValueId end = builder.add({Opcode::select, {is_own, builder.index(last), builder.index(first)}},
                                    {Scalar::i32}, {first.range().low, last.range().high});
    loop.indices[1] = function.symbol(end);
    return;
  }
  const Expr count =
      builder.bounded(index::max(index::min(steps.end, last) - steps.begin, 0), last.range().high);
  ir::Block& body = loop.regions.front();
  const ValueId counter = ir::add_counter(function, 0, count);
  ir::Mapping mapping(function);
  mapping.set_symbol(std::exchange(body.arguments.front(), counter), steps.begin + function.symbol(counter));
  mapping.apply(body);
  loop.indices = {0, count, 1};
}

/// Only the first part starts from the sums' initial values.
void start_from_zero(ir::Builder& builder, ir::Op& loop, const Expr& part) {
  const ValueId is_first = builder.test({-part});
  for (ValueId& initial : loop.operands) initial = builder.or_zero(is_first, initial);
}

/// Takes the operations from `first` on out of the block, but for its yield.
std::vector<ir::Op> take_from(ir::Block& block, std::size_t first) {
  const auto begin = block.ops.begin() + static_cast<std::ptrdiff_t>(first);
  const auto end = std::ranges::find(begin, block.ops.end(), Opcode::yield, &ir::Op::code);
  std::vector<ir::Op> taken(std::make_move_iterator(begin), std::make_move_iterator(end));
  block.ops.erase(begin, end);
  return taken;
}

/// For code that every part runs.
void record_in_first_part(std::vector<ir::Op>& ops, const Expr& part) {
  for (ir::Op& op : ops) {
    if (op.code == Opcode::record) op.guards.push_back(-part);
    for (ir::Block& region : op.regions) record_in_first_part(region.ops, part);
  }
}

/// Appends the sums' join, and the epilogue for the workgroup that gets them.
void join_before(ir::Builder& builder, ir::Op loop, std::vector<ir::Op> epilogue, const Share& share,
                 bool in_cluster) {
  ir::Function& function = builder.function();
  ir::Op join{Opcode::join,
              {},
              {share.part, share.parts, share.first_slot, share.counter},
              ir::Join{share.parts.range().high, in_cluster}};
  for (ValueId& sum : loop.results) {
    join.results.push_back(sum);
    sum = join.operands.emplace_back(function.add_value(function.type(sum)));
  }
  if (!in_cluster) add_workspaces(function, join, share.slots, share.counters);
  const ValueId has_totals = join.results.emplace_back(function.add_value({Scalar::boolean}));
  builder.add(std::move(loop));
  builder.add(std::move(join));
  builder.branch(has_totals, std::move(epilogue));
}

}  // namespace

void split_sums(ir::Function& function, ir::Block& tile, const Share& share,
                const lang::Directives& schedule) {
  const SplitLoop found = find_split_loop(function, tile, schedule);
  const bool atomic = schedule.reduction == Reduction::atomic,
             in_cluster = schedule.reduction == Reduction::cluster;
  if (atomic) add_atomically(function, found, share.part);
  std::vector<ir::Op> epilogue = take_from(*found.block, found.last + 1),
                      loops = take_from(*found.block, found.first);
  record_in_first_part(tile.ops, share.part);
  if (atomic) record_in_first_part(epilogue, share.part);

  std::vector<ir::Op> before, work;
  ir::Builder outside(function, before, loops.front().location),
      inside(function, work, loops.front().location);
  const Steps steps = steps_of(outside, share, loops.back().indices[1]);
  start_from_zero(outside, loops.front(), share.part);
  for (ir::Op& loop : loops) narrow(outside, loop, steps);
  Share used = share;
  // The workgroups of a cluster all meet at its barriers, so one that has no steps adds zeros.
  if (!in_cluster) used.parts = steps.parts;
  if (loops.size() > 1) inside.add(std::move(loops.front()));
  if (atomic) {
    inside.add(std::move(loops.back()));
    std::ranges::move(epilogue, std::back_inserter(work));
  } else {
    join_before(inside, std::move(loops.back()), std::move(epilogue), used, in_cluster);
  }
  if (used.parts == share.parts) {
    std::ranges::move(work, std::back_inserter(before));
  } else {
    outside.branch(outside.test({used.parts - 1 - share.part}), std::move(work));
  }
  found.block->ops.insert(found.block->ops.begin() + static_cast<std::ptrdiff_t>(found.first), before.begin(),
                          before.end());
}

}  // namespace swell::passes
