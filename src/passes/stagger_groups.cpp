#include "passes/stagger_groups.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// Each group has one from here on. Those below are the workgroup's and its teams'.
constexpr int kFirstTurnBarrier = 4;

/// A slot that a turn waits for was released, by every group, before that group's own turn.
bool fits_in_turn(const ir::Op& op) {
  return op.code == Opcode::mma || op.code == Opcode::take || op.code == Opcode::wait_copy_in ||
         op.code == Opcode::convert || ir::info(op.code).effect == ir::OpcodeInfo::Effect::elementwise;
}

void mark_turns(ir::Block& block, const ir::Op& wait, const ir::Op& pass) {
  const std::vector<ir::Op> old = std::exchange(block.ops, {});
  bool has_turn = false;
  for (auto op = old.begin(); op != old.end(); ++op) {
    const bool multiplies = op->code == Opcode::mma;
    if (multiplies && !std::exchange(has_turn, true)) block.ops.push_back(wait);
    block.ops.push_back(*op);
    if (!multiplies) continue;
    const auto end = std::find_if_not(op + 1, old.end(), fits_in_turn);
    has_turn = std::ranges::find(op + 1, end, Opcode::mma, &ir::Op::code) != end;
    if (!has_turn) block.ops.push_back(pass);
  }
}

}  // namespace

void stagger_groups(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  if (!schedule.stagger.value || target.group_waves == 1) return;
  const auto barrier = [&](ir::Barrier::Turn turn) {
    return ir::Op{
        .code = Opcode::barrier,
        .attribute = ir::Barrier{.id = kFirstTurnBarrier, .waves = 2 * target.group_waves, .turn = turn},
        .location = schedule.stagger.location};
  };
  const ir::Op wait = barrier(ir::Barrier::Turn::wait), pass = barrier(ir::Barrier::Turn::pass);
  ir::Block* computing = &function.body;
  for (ir::Op& op : function.body.ops) {
    if (std::holds_alternative<ir::Roles>(op.attribute)) computing = &op.regions.front();
  }
  ir::for_each_block(*computing, [&](ir::Block& block, ir::Op*) { mark_turns(block, wait, pass); });

  // The last group gives the first its first turn, and the first takes the one that is left at the end.
  std::vector<ir::Op> opening, closing;
  ir::Builder before(function, opening), after(function, closing);
  const Expr wave = before.hardware(ir::Hardware::wave, function.grid.all_waves());
  before.branch(before.test({wave - (function.grid.waves - target.group_waves)}), {pass});
  after.branch(after.test({target.group_waves - 1 - wave}), {wait});
  std::vector<ir::Op>& ops = computing->ops;
  ops.insert(std::ranges::find(ops, Opcode::yield, &ir::Op::code), closing.begin(), closing.end());
  ops.insert(ops.begin(), opening.begin(), opening.end());
}

}  // namespace swell::passes
