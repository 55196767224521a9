// The passes, in order.
#include "backend/pipeline.h"

#include "backend/amd/lower.h"
#include "backend/ptx/fence_products.h"
#include "backend/ptx/lower.h"
#include "ir/verify.h"
#include "passes/allocate_shared.h"
#include "passes/carry_words.h"
#include "passes/check_schedule.h"
#include "passes/check_writes.h"
#include "passes/choose_instructions.h"
#include "passes/cut_products.h"
#include "passes/defer_products.h"
#include "passes/distribute.h"
#include "passes/divide_tiles.h"
#include "passes/encode_bytes.h"
#include "passes/expand_indices.h"
#include "passes/fix_periodic.h"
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
#include "passes/promote_sums.h"
#include "passes/prune_guards.h"
#include "passes/remove_dead_code.h"
#include "passes/resolve_conversions.h"
#include "passes/resolve_shared_shapes.h"
#include "passes/simplify.h"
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

ir::Function to_tile_ir(const ir::Function& kernel, const lang::Directives& schedule, const Facts& facts) {
  ir::Function function = kernel;
  specialize(function, schedule, facts);
  resolve_shared_shapes(function);
  check_writes(function);
  split_at_factors(function);
  remove_dead_code(function);
  ir::verify(function, "specialization");
  return function;
}

ir::Function to_distributed_ir(ir::Function function, const lang::Directives& schedule,
                               const target::Target& target) {
  check_schedule(function, schedule, target);
  choose_instructions(function, schedule, target);
  remove_dead_code(function);
  divide_tiles(function, schedule);
  hoist_factors(function, schedule, target);
  remove_dead_code(function);
  peel_ragged_steps(function);
  prune_guards(function);
  mask_reductions(function);
  stage_inputs(function, schedule, target);
  stage_outputs(function, schedule, target);
  map_grid(function, schedule, target);
  ir::verify(function, "staging");

  distribute(function, schedule, target);
  remove_dead_code(function);
  join_parts(function);
  resolve_conversions(function, target);
  ir::verify(function, "distribution");

  cut_products(function, schedule, target);
  remove_dead_code(function);
  promote_sums(function, schedule, target);
  defer_products(function, schedule);
  pipeline_loops(function, schedule, target);
  remove_dead_code(function);
  order_phases(function, schedule);
  split_roles(function, target);
  remove_dead_code(function);
  allocate_shared(function, target);
  synchronize(function, schedule, target);
  take_turns(function);
  stagger_groups(function, schedule, target);
  ir::verify(function, "pipelining");
  return function;
}

ir::Function to_thread_ir(ir::Function function, const lang::Directives& schedule,
                          const target::Target& target) {
  const bool is_amd = target.family == target::Family::amd;
  if (target.swaps_lanes && schedule.coalesce) amd::widen_stores(function);
  (is_amd ? amd::lower : ptx::lower)(function, target);
  encode_bytes(function, is_amd ? std::vector<Scalar>() : std::vector{Scalar::e4m3});
  simplify(function);
  ir::verify(function, "lowering");

  if (is_amd && schedule.coalesce) amd::read_scales_in_words(function);
  widen_accesses(function, schedule.coalesce ? target.max_access_bytes : 1);
  simplify(function);
  while (carry_words(function)) simplify(function);
  if (unroll_loops(function, schedule)) simplify(function);
  if (is_amd) fix_periodic(function);
  note_bank_conflicts(function, target);
  if (schedule.linearize) linearize_addresses(function);
  if (is_amd) amd::use_windows(function, target);
  expand_indices(function);
  simplify(function);
  if (is_amd) amd::interleave(function, schedule);
  place_code(function);
  if (!is_amd) ptx::fence_products(function);
  ir::verify(function, "optimization");
  return function;
}

}  // namespace swell::backend
