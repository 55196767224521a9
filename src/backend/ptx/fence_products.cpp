#include "backend/ptx/fence_products.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::backend::ptx {

void fence_products(ir::Function& function) {
  using ir::Opcode;
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op*) {
    if (std::ranges::find(block.ops, Opcode::wgmma, &ir::Op::code) == block.ops.end()) return;
    // A sum can be added to in place if this block made it, or received it, for that one use.
    ir::ValueSet in_place(block.arguments.begin(), block.arguments.end());
    for (const ir::Op& op : block.ops) {
      if (op.code == Opcode::wgmma) in_place.insert(op.result());
    }
    std::erase_if(in_place, [&](ir::ValueId value) { return ir::count_uses(block, value) != 1; });

    std::vector<ir::Op> group;
    for (ir::Op& op : std::exchange(block.ops, {})) {
      ir::Builder builder(function, block.ops, op.location);
      if (op.code == Opcode::wgmma) {
        for (std::size_t i = 0; i < op.operands.size(); ++i) {
          if (i > 0 || !in_place.contains(op.operands[i]))
            op.operands[i] = builder.compute(Opcode::pin, {op.operands[i]});
        }
        group.push_back(std::move(op));
        continue;
      }
      if (op.code == Opcode::wgmma_commit) {
        builder.add({Opcode::wgmma_fence});
        for (ir::Op& product : std::exchange(group, {})) builder.add(std::move(product));
      }
      builder.add(std::move(op));
    }
  });
}

}  // namespace swell::backend::ptx
