#include "passes/mask_reductions.h"

#include <algorithm>

#include "index/condition.h"
#include "ir/builder.h"
#include "ir/evaluate.h"
#include "ir/walk.h"

namespace swell::passes {

void mask_reductions(ir::Function& function) {
  using ir::Opcode;
  const std::vector<Expr> iotas = ir::local_positions(function);
  // For each value, the conditions outside which it is +0.
  std::unordered_map<ir::ValueId, std::vector<Expr>> zero_outside;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (op.code == Opcode::load) zero_outside[op.result()] = op.guards;
    if (op.code == Opcode::cast || op.code == Opcode::broadcast) {
      zero_outside[op.result()] = std::vector(zero_outside[op.operands.front()]);
    }
  });
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::reduce || op.code == Opcode::mma) {
      const bool is_product = op.code == Opcode::mma;
      const int dim = is_product ? op.get<ir::Product>().dim : op.get<ir::Reduce>().dim;
      const Opcode combine = is_product ? Opcode::add : op.get<ir::Reduce>().combine;
      const Expr count = op.indices.front();
      op.indices.clear();
      if (is_product && count.range().high < function.dimensions[dim].tile)
        op.get<ir::Product>().most_terms = std::max<std::int64_t>(count.range().high, 1);
      for (ir::ValueId& operand : std::span(op.operands).first(is_product ? op.operands.size() - 1 : 1)) {
        const std::vector<ir::Axis> axes = function.type(operand).axes;
        const auto summed = std::ranges::find_if(
            axes, [&](const ir::Axis& each) { return !function.type(op.result()).has_dim(each.dim); });
        if (summed == axes.end()) continue;
        // An element of narrow data or of scales stands for several along the product's dimension.
        const ir::Axis axis = *summed;
        const Expr exists = count - 1 - iotas[axis.dim] * (function.dimensions[dim].tile / axis.extent);
        const bool zero_already = combine == Opcode::add && index::proves(exists, zero_outside[operand]);
        if (zero_already || index::proves(exists)) continue;
        ir::Type type = function.type(operand);
        const ir::ValueId condition =
            builder.add({.code = Opcode::test, .indices = {exists}}, {Scalar::boolean, {axis}});
        const ir::ValueId identity =
            builder.constant({type.element}, is_product ? 0 : ir::identity_of(combine, type.element));
        operand = builder.add({Opcode::select, {condition, operand, identity}}, std::move(type));
      }
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
