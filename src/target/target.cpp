#include "target/target.h"

#include <algorithm>
#include <array>

#include "support/error.h"

namespace swell::target {

const MatrixOperand* MatrixInstruction::operand(Scalar type) const {
  const auto found = std::ranges::find(operands, type, &MatrixOperand::type);
  return found == operands.end() ? nullptr : &*found;
}

const Target& find_target(std::string_view name) {
  static const std::array targets = {make_sm_90a(), make_gfx950(), make_gfx942()};
  const auto* found = std::ranges::find(targets, name, &Target::name);
  if (found == targets.end()) fail("there is no target {}; the targets are: sm_90a, gfx950, gfx942", name);
  return *found;
}

}  // namespace swell::target
