#pragma once

#include "passes/box.h"

namespace swell::passes {

/// Who moves a box: one workgroup, or `workgroups` of a cluster that each fetch the share of their `rank`.
struct Sharing {
  std::int64_t workgroups = 1;
  Expr rank;
};

/// The copies, without opcode and operand, that move `box` between the buffer and an array of `type`.
std::variant<std::vector<ir::Op>, Obstacle> plan_copies(const ir::Function& function, const Box& box,
                                                        const ir::Type& type, const Sharing& sharing,
                                                        std::span<const Expr> facts,
                                                        const target::CopyEngine& engine);

}  // namespace swell::passes
