#pragma once

#include <vector>

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// How a product maps onto the target's matrix instruction and the workgroup's waves.
struct ProductPlan {
  /// Whether the author's second operand is the instruction's first.
  bool swapped = false;
  int row_dim = -1, column_dim = -1;
  /// The columns that one group of waves computes.
  std::int64_t group_columns = 0;
  /// With a digit of partial sums where waves split the summed dimension.
  ir::Layout accumulator;
  /// Of the instruction's operands, then their scales, in registers; empty where it cannot take one there.
  std::vector<ir::Layout> operands;
};

/// Chooses the order of operands that fits the schedule's waves and tile, and failing a reason takes
/// `prefer_swapped`. Throws, with what the instruction needs, if neither fits.
/// `held` is the layout that an operand already has, or empty.
ProductPlan plan_product(const ir::Function& function, const ir::Op& product, bool prefer_swapped,
                         const ir::Layout& held, const lang::Directives& schedule,
                         const target::Target& target);

}  // namespace swell::passes
