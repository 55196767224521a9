#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Makes `cpu`'s check on a chip: each index of specialized tile IR that is not proved to lie inside its axis
/// is recorded where it does not, and its element turned off. It runs before staging, whose copies would
/// clip such an index in silence.
void check_indices(ir::Function& function);

}  // namespace swell::passes
