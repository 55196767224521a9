#include "passes/place_code.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/reorder.h"
#include "ir/walk.h"

namespace swell::passes {
namespace {

bool is_pure(const ir::Op& op) { return ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure; }

void hoist_invariants(ir::Block& block, ir::ValueSet& varying, ir::Builder& before) {
  for (ir::Op& op : std::exchange(block.ops, {})) {
    if (is_pure(op) && !ir::uses_any(op, varying)) {
      before.add(std::move(op));
      continue;
    }
    for (ir::Block& region : op.regions) hoist_invariants(region, varying, before);
    varying.insert(op.results.begin(), op.results.end());
    block.ops.push_back(std::move(op));
  }
}

/// Puts each pure operation just before the first other operation that needs it, and keeps their order.
void sink(ir::Block& block) {
  std::vector<std::size_t> anchors;
  for (std::size_t position = 0; position < block.ops.size(); ++position) {
    if (!is_pure(block.ops[position]) || block.ops[position].code == ir::Opcode::multiply_add)
      anchors.push_back(position);
  }
  ir::reorder(block, anchors);
}

}  // namespace

void place_code(ir::Function& function) {
  ir::rewrite(function, [](ir::Op& op, ir::Builder& builder) {
    if (op.code == ir::Opcode::loop && !op.get<ir::Loop>().over_grid &&
        !ir::contains(op.regions.front(), ir::Opcode::loop)) {
      ir::Block& body = op.regions.front();
      ir::ValueSet varying(body.arguments.begin(), body.arguments.end());
      hoist_invariants(body, varying, builder);
    }
    builder.add(std::move(op));
  });
  ir::for_each_block(function.body, [](ir::Block& block, ir::Op*) { sink(block); });
}

}  // namespace swell::passes
