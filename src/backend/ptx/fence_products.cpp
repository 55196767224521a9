#include "backend/ptx/fence_products.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"

namespace swell::backend::ptx {
namespace {

using ir::Opcode;

/// Whether a loop in the block gives `value` for one use alone.
bool is_left_by_loop(const ir::Block& block, ir::ValueId value) {
  const auto source = std::ranges::find_if(
      block.ops, [&](const ir::Op& op) { return std::ranges::count(op.results, value) != 0; });
  return source != block.ops.end() && source->code == Opcode::loop && ir::count_uses(block, value) == 1;
}

/// Whether a sum is only added to values that a loop carries or has left, which differ from those of any
/// other sum. Given the same arithmetic on two sums in the same registers, ptxas 13.0 was seen to keep only
/// one of them.
bool is_only_accumulated(const ir::Block& block, ir::ValueId sum) {
  const ir::ValueSet carried =
      block.arguments.empty() ? ir::ValueSet()
                              : ir::dependents(block, {block.arguments.begin() + 1, block.arguments.end()});
  ir::ValueSet made_of_it = {sum};
  for (const ir::Op& op : block.ops) {
    if (!ir::uses_any(op, made_of_it)) continue;
    const bool adds = op.code == Opcode::multiply_add;
    // Whatever follows has an operand of its own.
    if (adds && is_left_by_loop(block, op.operands.back())) continue;
    if (adds ? !carried.contains(op.operands.back())
             : op.code != Opcode::extract && op.code != Opcode::pack && op.code != Opcode::yield)
      return false;
    made_of_it.insert(op.results.begin(), op.results.end());
  }
  return true;
}

/// Has a product that overwrites its accumulator take the registers of the sum before, if nothing needs that
/// any more. Given others, ptxas starts it early, and spills to hold both. Gives those sums.
ir::ValueSet reuse_spent_sums(const ir::Function& function, ir::Block& block) {
  ir::ValueSet spent;
  ir::ValueId last = ir::kNoValue;
  for (auto op = block.ops.begin(); op != block.ops.end(); ++op) {
    if (op->code != Opcode::wgmma) continue;
    const auto needs_last = [&](const ir::Op& other) { return ir::uses(other, last); };
    // An earlier use shows that it has been waited for.
    if (op->get<ir::Wgmma>().overwrites && last != ir::kNoValue &&
        function.type(last) == function.type(op->result()) &&
        std::any_of(block.ops.begin(), op, needs_last) && std::none_of(op, block.ops.end(), needs_last) &&
        is_only_accumulated(block, last)) {
      spent.insert(op->operands.front() = last);
    }
    last = op->result();
  }
  return spent;
}

/// Has each loop copy anew the register operands that it does not change. ptxas 13.0 was seen to take such
/// registers for free once a step's product had ended, and to overwrite them.
void renew_invariant_operands(ir::Function& function) {
  ir::for_each_block(function.body, [&](ir::Block& body, const ir::Op* owner) {
    if (owner == nullptr || owner->code != Opcode::loop) return;
    // The counter of a loop of at most one step is a constant.
    const Expr counter = function.symbol(body.arguments.front());
    if (counter.is_constant()) return;
    ir::ValueSet inside(body.arguments.begin(), body.arguments.end()), operands;
    ir::walk(body, [&](ir::Op& op) {
      inside.insert(op.results.begin(), op.results.end());
      for (const ir::Block& region : op.regions)
        inside.insert(region.arguments.begin(), region.arguments.end());
      if (op.code == Opcode::wgmma) operands.insert(op.operands.begin() + 1, op.operands.end());
    });
    ir::walk(body, [&](ir::Op& op) {
      if (op.code == Opcode::pin && op.indices.empty() && operands.contains(op.result()) &&
          !inside.contains(op.operands.front()))
        op.indices = {counter};
    });
  });
}

}  // namespace

void fence_products(ir::Function& function) {
  ir::ValueSet zeros;
  ir::walk(function.body, [&](ir::Op& op) {
    if (op.code == Opcode::constant && op.get<ir::Bits>().value == 0) zeros.insert(op.result());
    // This spares a sum that starts in every step clearing its registers.
    if (op.code == Opcode::wgmma) op.get<ir::Wgmma>().overwrites = zeros.contains(op.operands.front());
  });
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op*) {
    if (std::ranges::find(block.ops, Opcode::wgmma, &ir::Op::code) == block.ops.end()) return;
    // A sum can be added to in place if this block made it, or received it, for that one use.
    ir::ValueSet in_place(block.arguments.begin(), block.arguments.end());
    for (const ir::Op& op : block.ops) {
      if (op.code == Opcode::wgmma) in_place.insert(op.result());
    }
    const ir::ValueSet spent = reuse_spent_sums(function, block);
    std::erase_if(in_place, [&](ir::ValueId value) { return ir::count_uses(block, value) != 1; });
    in_place.insert(spent.begin(), spent.end());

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
  renew_invariant_operands(function);
}

}  // namespace swell::backend::ptx
