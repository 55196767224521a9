#include "passes/drop_absent_pieces.h"

#include "ir/builder.h"
#include "ir/mapping.h"

namespace swell::passes {

void drop_absent_pieces(ir::Function& function, const lang::Directives& schedule,
                        const target::Target& target) {
  const auto is_absent = [&](const ir::Product& product) {
    const target::MatrixInstruction& matrix = target.matrices[product.instruction];
    if (!product.most_terms || !matrix.reads_shared) return false;
    // Where waves share the sum, the first has the earliest terms.
    const ir::Dimension& summed = function.dimensions[product.dim];
    const std::int64_t steps = summed.tile / lang::number_for(schedule.waves, summed.name, 1) / matrix.depth;
    return steps * product.piece / product.pieces * matrix.depth >= *product.most_terms;
  };
  ir::Mapping mapping(function);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == ir::Opcode::mma && is_absent(op.get<ir::Product>())) {
      mapping.set(op.result(), mapping(op.operands.back()));
    } else {
      builder.add(std::move(op));
    }
  });
  mapping.apply(function.body);
}

}  // namespace swell::passes
