#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Drops the bounds checks that follow from the bounds of the grid and of the enclosing loops.
void prune_guards(ir::Function& function);

}  // namespace swell::passes
