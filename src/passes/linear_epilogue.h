#pragma once

#include "passes/check_split.h"

// With Reduction::atomic every part runs what follows the split loop on its own sums, and adds its results
// into outputs that the launch has zeroed.

namespace swell::passes {

/// Refuses a kernel for which that would be wrong.
void check_linear_epilogue(const ir::Function& function, const SplitLoop& loop,
                           const lang::Directives& schedule);

/// Turns the writes of sums into atomic additions. Terms and effects that do not depend on the sums are left
/// to the first part.
void add_atomically(ir::Function& function, const SplitLoop& loop, const Expr& part);

}  // namespace swell::passes
