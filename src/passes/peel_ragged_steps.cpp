#include "passes/peel_ragged_steps.h"

#include "ir/builder.h"
#include "ir/mapping.h"

namespace swell::passes {
namespace {

/// Gives the loop new bounds, and its counter the range that follows from them.
void set_bounds(ir::Function& function, ir::Op& loop, const Expr& begin, const Expr& end) {
  ir::Block& body = loop.regions.front();
  const ir::ValueId counter = ir::add_counter(function, begin, end);
  ir::Mapping mapping(function);
  mapping.set(body.arguments.front(), counter);
  mapping.apply(body);
  body.arguments.front() = counter;
  loop.indices = {begin, end, 1};
}

}  // namespace

void peel_ragged_steps(ir::Function& function) {
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == ir::Opcode::loop && op.indices.size() > 3) {
      const Expr whole_steps = op.indices[3] / function.dimensions[op.get<ir::Loop>().dim].tile;
      if (whole_steps.range().high > 0) {
        ir::Op steady = ir::Mapping(function).clone(op);
        set_bounds(function, steady, 0, whole_steps);
        op.operands = steady.results;
        builder.add(std::move(steady));
      }
      op.get<ir::Loop>().is_tail = true;
      const Expr steps = op.indices[1];
      set_bounds(function, op, index::max(whole_steps, 0), steps);
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
