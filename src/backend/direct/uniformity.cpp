#include "backend/direct/uniformity.h"

#include <utility>

namespace swell::backend::direct {

ir::ValueSet per_lane_values(const ir::Function& function) {
  ir::ValueSet sources;
  ir::walk(function.body, [&](const ir::Op& op) {
    const bool differs = std::holds_alternative<ir::Access>(op.attribute) || op.code == ir::Opcode::shuffle ||
                         (op.code == ir::Opcode::hardware && op.get<ir::Hardware>() == ir::Hardware::lane);
    for (const ir::ValueId result : op.results) {
      const ir::Type& type = function.type(result);
      if (differs || is_float(type.element) || type.width > 1) sources.insert(result);
    }
  });
  // Lanes agree on every condition and bound, so control passes nothing on: only data does.
  for (std::size_t known = 0; std::exchange(known, sources.size()) != sources.size();) {
    ir::walk(function.body, [&](const ir::Op& op) {
      if (op.regions.empty() && ir::uses_any(op, sources))
        sources.insert(op.results.begin(), op.results.end());
      for (const ir::Block& region : op.regions) {
        const bool is_loop = op.code == ir::Opcode::loop;
        for (std::size_t i = 0; i < op.results.size(); ++i) {
          if (sources.contains(region.ops.back().operands[i]) ||
              (is_loop && sources.contains(op.operands[i])))
            sources.insert(op.results[i]);
          if (is_loop && sources.contains(op.results[i])) sources.insert(region.arguments[i + 1]);
        }
      }
    });
  }
  return sources;
}

}  // namespace swell::backend::direct
