#pragma once

#include <optional>

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// Where the loop that the schedule splits lies. It may have been peeled in two.
struct SplitLoop {
  ir::Block* block = nullptr;
  std::size_t first = 0, last = 0;
};

/// Refuses a kernel that has not exactly one such loop, outside all others.
SplitLoop find_split_loop(const ir::Function& function, ir::Block& body, const lang::Directives& schedule);

/// Refuses a split that would change more than the order of sums. Gives the number of steps of the split
/// loop, if there is one and parameters alone decide it.
std::optional<Expr> check_split(ir::Function& function, const lang::Directives& schedule);

}  // namespace swell::passes
