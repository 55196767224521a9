#include "passes/cut_products.h"

#include "ir/builder.h"
#include "support/error.h"

namespace swell::passes {

void cut_products(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    const ir::Dimension* summed =
        op.code == ir::Opcode::mma ? &function.dimensions[op.get<ir::Product>().dim] : nullptr;
    if (summed != nullptr && schedule.cut.contains(summed->name)) {
      const auto& [pieces, location] = schedule.cut.at(summed->name);
      const std::int64_t share = summed->tile / lang::number_for(schedule.waves, summed->name, 1);
      const int depth = target.matrices[op.get<ir::Product>().instruction].depth;
      if (share % (pieces * depth) != 0) {
        fail_at(location,
                "a wave sums {} elements of {} in a step, which is not {} pieces of a multiple of {}", share,
                summed->name, pieces, depth);
      }
      auto& product = op.get<ir::Product>();
      for (product.pieces = static_cast<int>(pieces); product.piece + 1 < pieces; ++product.piece) {
        op.operands.back() = builder.add(op, function.type(op.result()));
      }
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
