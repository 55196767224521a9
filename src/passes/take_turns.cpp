#include "passes/take_turns.h"

#include <algorithm>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/split_roles.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// The barrier of a target's start-up, which is over by now.
constexpr int kTurnBarrier = 0;

bool waits_for_slot(const ir::Op& op) {
  bool found = false;
  ir::walk(op, [&](const ir::Op& inner) { found = found || inner.code == Opcode::wait_copy_in; });
  return found;
}

/// Puts the barrier on every path through the block, as soon after its last wait for a slot as it can.
void hand_over(ir::Block& block, const ir::Op& barrier) {
  auto place = std::find_if(block.ops.rbegin(), block.ops.rend(), waits_for_slot).base();
  if (place != block.ops.begin() && std::prev(place)->code == Opcode::branch) {
    for (ir::Block& region : std::prev(place)->regions) hand_over(region, barrier);
    return;
  }
  // A loop's last product is retired right at its end.
  if (place != block.ops.end() && place->code == Opcode::wait_products) ++place;
  block.ops.insert(place, barrier);
}

void share_tiles(ir::Op& loop, ir::Builder& before) {
  ir::Function& function = before.function();
  const ir::Grid& grid = function.grid;
  ir::Block& body = loop.regions.front();
  ir::Block own{{}, std::exchange(body.ops, {})};
  own.ops.pop_back();
  ir::Block others =
      steering_program(function, own, [](const ir::Op& op) { return op.code == Opcode::take; });
  const ir::Op barrier{.code = Opcode::barrier,
                       .attribute = ir::Barrier{kTurnBarrier, grid.waves * grid.teams}};
  hand_over(own, barrier);
  others.ops.push_back(barrier);

  // How many tiles are to go by before the team's next.
  const ir::ValueId to_go = function.add_value({Scalar::i32}, {0, grid.teams - 1});
  const Expr team = before.hardware(ir::Hardware::wave, grid.all_waves()) / grid.waves;
  ir::Builder inside(function, body.ops);
  inside.branch(inside.test({-function.symbol(to_go)}), std::move(own.ops), std::move(others.ops));
  const ir::ValueId next = inside.index((function.symbol(to_go) + grid.teams - 1) % grid.teams);
  inside.add({Opcode::yield});
  ir::add_carried(function, loop, before.index(team), to_go, next);
}

}  // namespace

void take_turns(ir::Function& function) {
  if (function.grid.teams == 1) return;
  ir::rewrite(function, [](ir::Op& op, ir::Builder& builder) {
    const auto* loop = std::get_if<ir::Loop>(&op.attribute);
    // The producers' own walk over the tiles stays whole.
    if (loop != nullptr && loop->over_grid && !ir::contains(op.regions.front(), Opcode::copy_in))
      share_tiles(op, builder);
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
