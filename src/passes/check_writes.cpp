#include "passes/check_writes.h"

#include <algorithm>

#include "ir/walk.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// `varying` holds what differs between the workgroups along `dimension`.
void check_block(const ir::Function& function, const ir::Block& block, const ir::Dimension& dimension,
                 const ir::ValueSet& varying) {
  for (const ir::Op& op : block.ops) {
    const bool differs = ir::uses_any({.indices = op.indices, .mask = op.mask}, varying) ||
                         (op.code == Opcode::branch && ir::uses_any(op, varying));
    if (differs) continue;
    for (const ir::Block& region : op.regions) check_block(function, region, dimension, varying);
    if (op.code != Opcode::store) continue;
    const auto& access = op.get<ir::Access>();
    if (access.buffer == ir::kSharedMemory || access.is_volatile) continue;
    // The size of 0 may have taken the workgroup's number out of the indices.
    const std::vector<Expr>& shape = function.buffers[access.buffer].shape;
    if (std::ranges::count(shape, Expr(0)) > 0) continue;
    fail_at(op.location,
            "the workgroups along {0} would all write the same elements of {1}; loop over {0} with iterate, "
            "make it "
            "one whole tile, or use atomic_add",
            dimension.name, function.buffers[access.buffer].name);
  }
}

}  // namespace

void check_writes(const ir::Function& function) {
  for (const ir::Op& op : function.body.ops) {
    if (op.code != Opcode::tile_index) continue;
    const ir::Dimension& dimension = function.dimensions[op.get<ir::Along>().dim];
    if (dimension.size.range().high <= dimension.tile) continue;
    // What an atomic returns differs between workgroups too.
    ir::ValueSet sources = {op.result()};
    ir::walk(function.body, [&](const ir::Op& other) {
      if (other.code == Opcode::atomic_add) sources.insert(other.result());
    });
    check_block(function, function.body, dimension, ir::dependents(function.body, sources));
  }
}

}  // namespace swell::passes
