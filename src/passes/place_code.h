#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Moves what does not change in an innermost loop out of it, and every other pure operation down to its
/// first use. Outer loops keep their invariants: computing those again is cheaper than the registers to hold
/// them.
void place_code(ir::Function& function);

}  // namespace swell::passes
