#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Refuses a write that several workgroups would make to the same elements, as when a sum covers only one
/// tile of a dimension that is on the grid. Indices and masks that the author computes are the author's
/// promise.
void check_writes(const ir::Function& function);

}  // namespace swell::passes
