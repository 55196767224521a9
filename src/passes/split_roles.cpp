#include "passes/split_roles.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/remove_dead_code.h"
#include "passes/rings.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// What a thread needs for addresses, operands and temporaries beside what its loops carry.
constexpr std::int64_t kWorkingRegisters = 64;

/// Whether the computing waves need the registers that producers would otherwise hold idle. Only whole groups
/// of waves can hand theirs over.
bool needs_producers_registers(const ir::Function& function, const lang::Directives& schedule,
                               const target::Target& target) {
  std::int64_t most_carried = 0, short_sum = 0;
  const ir::Definitions definitions = ir::definitions(function.body);
  ir::walk(function.body, [&](const ir::Op& op) {
    std::int64_t carried = 0;
    for (const ir::ValueId result : op.results)
      carried += layout::count(function.type(result).layout, layout::Level::registers);
    if (op.code == Opcode::loop || op.code == Opcode::mma) most_carried = std::max(most_carried, carried);
    if (op.code == Opcode::multiply_add &&
        ir::defined_by(definitions, op.operands.front(), Opcode::mma) != nullptr)
      short_sum = std::max(short_sum, carried);
  });
  const ir::Grid& grid = function.grid;
  const int waves =
      (grid.waves * grid.teams / target.schedulers + 1) * target.schedulers * std::max(1, grid.persistent);
  const int even_share = target.registers_per_processor / (waves * target.lanes);
  // ptxas keeps some addresses of each balanced length's loop from one tile to the next.
  const bool repeats_loops = function.balance && !function.balance->share.is_constant() &&
                             grid.persistent != 0 && !schedule.balance->value.lengths.empty();
  return grid.waves % target.group_waves == 0 && even_share < target.max_registers_per_thread &&
         (repeats_loops || most_carried + short_sum + kWorkingRegisters > even_share);
}

}  // namespace

ir::Block steering_program(ir::Function& function, const ir::Block& program,
                           const std::function<bool(const ir::Op&)>& is_kept) {
  ir::Block copies;
  ir::Mapping mapping(function);
  for (const ir::Op& op : program.ops) copies.ops.push_back(mapping.clone(op));
  ir::for_each_block(copies, [&](ir::Block& block, ir::Op*) {
    std::erase_if(block.ops, [&](const ir::Op& op) {
      return op.results.empty() && ir::info(op.code).effect == ir::OpcodeInfo::Effect::visible &&
             !is_kept(op);
    });
    // What is left of these is refused below, if the copies need it.
    for (ir::Op& op : block.ops) {
      if (op.code == Opcode::atomic_add || (op.code == Opcode::load && !ir::is_repeatable(function, op)))
        op.code = Opcode::convert;
    }
  });
  remove_dead_code(function, copies);
  ir::walk(copies, [&](const ir::Op& op) {
    if (op.code != Opcode::convert && op.code != Opcode::mma) return;
    fail_at(op.location,
            "producers cannot find what to copy: that depends on this value, which is computed from tiles or "
            "from memory "
            "that changes; stage by all waves");
  });
  return copies;
}

void split_roles(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  if (std::ranges::none_of(function.rings, &ir::Ring::by_producer)) return;
  const Placements placements = placements_of(function.body);
  const auto is_copy = [&](const ir::Op& op) {
    const int ring = ring_filled_by(op, placements);
    return ring >= 0 && function.rings[ring].by_producer;
  };
  ir::Grid& grid = function.grid;
  grid.producer_waves = needs_producers_registers(function, schedule, target) ? target.group_waves : 1;

  ir::Block compute;
  for (ir::Op& op : std::exchange(function.body.ops, {})) {
    const bool is_ring_array = op.code == Opcode::allocate && op.get<ir::Placement>().ring >= 0;
    (is_ring_array ? function.body : compute).ops.push_back(std::move(op));
  }
  ir::Block copies = steering_program(function, compute, is_copy);
  ir::for_each_block(compute, [&](ir::Block& block, ir::Op*) { std::erase_if(block.ops, is_copy); });

  ir::Builder builder(function, function.body.ops);
  const Expr wave = builder.hardware(ir::Hardware::wave, grid.all_waves());
  const int computing = grid.waves * grid.teams;
  std::vector<ir::Op> producers;
  ir::Builder in_producers(function, producers);
  in_producers.branch(in_producers.test({computing - wave}), std::move(copies.ops));
  builder.branch(builder.test({computing - 1 - wave}), std::move(compute.ops), std::move(producers));
  function.body.ops.back().attribute = ir::Roles{};
}

}  // namespace swell::passes
