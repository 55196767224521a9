#include "passes/prune_guards.h"

#include "index/condition.h"
#include "passes/facts.h"

namespace swell::passes {

void prune_guards(ir::Function& function) {
  for_each_block_with_facts(function, [&](ir::Block& block, const ir::Op*, std::span<const Expr> facts) {
    for (ir::Op& op : block.ops) {
      op.guards = index::simplify_conditions(op.guards, facts);
      if (op.code == ir::Opcode::test) op.indices = index::simplify_conditions(op.indices, facts);
      if (op.code != ir::Opcode::reduce && op.code != ir::Opcode::mma) continue;
      const int dim = op.code == ir::Opcode::mma ? op.get<ir::Product>().dim : op.get<ir::Reduce>().dim;
      const std::int64_t extent = function.dimensions[dim].tile;
      if (index::proves(op.indices.front() - extent, facts)) op.indices.front() = extent;
    }
  });
}

}  // namespace swell::passes
