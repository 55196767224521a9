#include "passes/facts.h"

namespace swell::passes {
namespace {

using Visit = std::function<void(ir::Block&, const ir::Op*, std::span<const Expr>)>;

void visit_block(const ir::Function& function, ir::Block& block, const ir::Op* parent,
                 std::vector<Expr> facts, const Visit& visit) {
  if (parent != nullptr && parent->code == ir::Opcode::loop) {
    facts.push_back(parent->indices[1] - 1 - function.symbol(block.arguments.front()));
  }
  for (const ir::Op& op : block.ops) {
    if (op.code != ir::Opcode::tile_index) continue;
    const auto& along = op.get<ir::Along>();
    const Expr tiles =
        index::ceil_div(tile_count(function.dimensions[along.dim]), along.cluster) * along.cluster;
    facts.push_back(tiles - 1 - function.symbol(op.result()));
  }
  visit(block, parent, facts);
  for (ir::Op& op : block.ops) {
    for (ir::Block& region : op.regions) visit_block(function, region, &op, facts, visit);
  }
}

}  // namespace

void for_each_block_with_facts(ir::Function& function, const Visit& visit) {
  visit_block(function, function.body, nullptr, {}, visit);
}

Expr tile_count(const ir::Dimension& dimension) {
  return index::ceil_div(dimension.size, dimension.tile * dimension.pieces);
}

}  // namespace swell::passes
