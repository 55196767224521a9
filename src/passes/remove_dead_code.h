#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Removes the operations, and the values carried by loops and branches, that nothing visible depends on.
void remove_dead_code(ir::Function& function);

/// The same for one block. What it uses from outside is left alone.
void remove_dead_code(const ir::Function& function, ir::Block& block);

}  // namespace swell::passes
