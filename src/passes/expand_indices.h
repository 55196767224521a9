#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Turns index expressions into integer arithmetic, 32 bits wide where their range allows, and guards into
/// masks. Afterwards each index is a constant or a symbol, and an address may add a constant to its symbol.
void expand_indices(ir::Function& function);

}  // namespace swell::passes
