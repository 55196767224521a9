// The passes, in order.
#include "backend/pipeline.h"

#include "backend/amd/lower.h"
#include "backend/pass_log.h"
#include "backend/ptx/fence_products.h"
#include "backend/ptx/land_products.h"
#include "backend/ptx/lower.h"
#include "backend/ptx/shorten_products.h"
#include "ir/verify.h"
#include "passes/allocate_shared.h"
#include "passes/carry_words.h"
#include "passes/check_indices.h"
#include "passes/check_schedule.h"
#include "passes/check_writes.h"
#include "passes/choose_instructions.h"
#include "passes/cut_products.h"
#include "passes/defer_products.h"
#include "passes/distribute.h"
#include "passes/divide_tiles.h"
#include "passes/drop_absent_pieces.h"
#include "passes/encode_bytes.h"
#include "passes/expand_indices.h"
#include "passes/fix_periodic.h"
#include "passes/guard_addresses.h"
#include "passes/hoist_factors.h"
#include "passes/join_parts.h"
#include "passes/linearize_addresses.h"
#include "passes/map_grid.h"
#include "passes/mask_reductions.h"
#include "passes/note_bank_conflicts.h"
#include "passes/order_phases.h"
#include "passes/peel_ragged_steps.h"
#include "passes/pipeline_loops.h"
#include "passes/place_code.h"
#include "passes/place_probes.h"
#include "passes/promote_sums.h"
#include "passes/prune_guards.h"
#include "passes/remove_dead_code.h"
#include "passes/resolve_conversions.h"
#include "passes/resolve_shared_shapes.h"
#include "passes/simplify.h"
#include "passes/skip_absent_rows.h"
#include "passes/split_at_factors.h"
#include "passes/split_roles.h"
#include "passes/stage_inputs.h"
#include "passes/stage_outputs.h"
#include "passes/stagger_groups.h"
#include "passes/synchronize.h"
#include "passes/take_turns.h"
#include "passes/unroll_loops.h"
#include "passes/widen_accesses.h"

namespace swell::backend {

using namespace passes;

/// Runs a pass on `function`, where --print-after and --time-passes see it.
#define PASS(call) logged(#call, &function, [&] { return call; })

ir::Function to_tile_ir(const ir::Function& kernel, const lang::Directives& schedule, const Facts& facts) {
  ir::Function function = kernel;
  PASS(specialize(function, schedule, facts));
  PASS(resolve_shared_shapes(function));
  PASS(check_writes(function));
  PASS(split_at_factors(function));
  if (facts.check_bounds) PASS(check_indices(function));
  if (!function.probes.empty()) PASS(place_probes(function));
  PASS(remove_dead_code(function));
  ir::verify(function, "specialization");
  return function;
}

ir::Function to_distributed_ir(ir::Function function, const lang::Directives& schedule,
                               const target::Target& target) {
  PASS(check_schedule(function, schedule, target));
  PASS(choose_instructions(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(divide_tiles(function, schedule));
  PASS(hoist_factors(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(peel_ragged_steps(function));
  PASS(prune_guards(function));
  PASS(mask_reductions(function));
  PASS(stage_inputs(function, schedule, target));
  PASS(stage_outputs(function, schedule, target));
  PASS(map_grid(function, schedule, target));
  ir::verify(function, "staging");

  PASS(distribute(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(join_parts(function));
  PASS(resolve_conversions(function, target));
  ir::verify(function, "distribution");

  PASS(cut_products(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(promote_sums(function, schedule, target));
  PASS(drop_absent_pieces(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(defer_products(function, schedule));
  PASS(pipeline_loops(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(order_phases(function, schedule));
  PASS(split_roles(function, schedule, target));
  PASS(remove_dead_code(function));
  PASS(allocate_shared(function, target));
  PASS(synchronize(function, schedule, target));
  PASS(skip_absent_rows(function));
  PASS(take_turns(function));
  PASS(stagger_groups(function, schedule, target));
  ir::verify(function, "pipelining");
  return function;
}

ir::Function to_thread_ir(ir::Function function, const lang::Directives& schedule,
                          const target::Target& target) {
  const bool is_amd = target.family == target::Family::amd;
  if (target.swaps_lanes && schedule.coalesce) PASS(amd::widen_stores(function));
  if (is_amd) PASS(amd::lower(function, target));
  if (!is_amd) PASS(ptx::lower(function, target));
  PASS(encode_bytes(function, is_amd ? std::vector<Scalar>() : std::vector{Scalar::e4m3}));
  PASS(simplify(function));
  ir::verify(function, "lowering");

  if (is_amd && schedule.coalesce) PASS(amd::read_scales_in_words(function));
  PASS(widen_accesses(function, schedule.coalesce ? target.max_access_bytes : 1));
  PASS(simplify(function));
  while (PASS(carry_words(function))) PASS(simplify(function));
  if (PASS(unroll_loops(function, schedule))) PASS(simplify(function));
  if (is_amd) PASS(fix_periodic(function));
  PASS(note_bank_conflicts(function, target));
  if (function.checks_bounds) PASS(guard_addresses(function));
  if (schedule.linearize) PASS(linearize_addresses(function));
  if (is_amd) PASS(amd::use_windows(function, target));
  if (!is_amd && function.balance) PASS(ptx::shorten_products(function, schedule));
  PASS(expand_indices(function));
  PASS(simplify(function));
  if (is_amd) PASS(amd::interleave(function, schedule));
  PASS(place_code(function));
  if (!is_amd) PASS(ptx::land_products(function));
  if (!is_amd) PASS(ptx::fence_products(function));
  ir::verify(function, "optimization");
  return function;
}

}  // namespace swell::backend
