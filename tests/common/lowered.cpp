#include "common/lowered.h"

#include "backend/pipeline.h"
#include "ir/walk.h"
#include "lang/kernel.h"
#include "runtime/workspace.h"
#include "support/error.h"

namespace swell::test {

Lowered lower(const Kernel& kernel, const Schedule& schedule, const std::vector<DimValue>& shape) {
  const lang::Directives& directives = lang::directives_of(schedule);
  const target::Target& chip = target::find_target("sm_90a");
  passes::Facts facts;
  for (const auto& [dim, size] : shape) facts.sizes[dim.name()] = size;
  Lowered lowered;
  lowered.tile = backend::to_tile_ir(lang::function_of(kernel), directives, facts);
  lowered.distributed = backend::to_distributed_ir(lowered.tile, directives, chip);
  lowered.thread = backend::to_thread_ir(lowered.distributed, directives, chip);
  return lowered;
}

void simulate(const ir::Function& thread, const Arguments& arguments) {
  runtime::run_prepared_on_host(
      thread, runtime::with_resident(thread, runtime::bind(thread, arguments), thread.grid.cluster),
      [&](const runtime::Call& call) { sim::run_threads(thread, call.launch, call.workgroups); });
}

std::vector<ir::Op*> find_ops(ir::Block& block, ir::Opcode code) {
  std::vector<ir::Op*> found;
  ir::walk(block, [&](ir::Op& op) {
    if (op.code == code) found.push_back(&op);
  });
  return found;
}

ir::Op& loop_over(ir::Function& function, const Dim& dim) {
  for (ir::Op* loop : find_ops(function.body, ir::Opcode::loop)) {
    const int number = loop->get<ir::Loop>().dim;
    if (number >= 0 && function.dimensions[number].name == dim.name()) return *loop;
  }
  fail("kernel {} has no loop over {}", function.name, dim.name());
}

}  // namespace swell::test
