#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Finds the integers that a loop of thread IR carries from a constant back to the same constant in every
/// turn, and puts the constant in their place. Once a loop is unrolled by the slots of a ring, that ring's
/// cursors are such, and its addresses become immediates.
void fix_periodic(ir::Function& function);

}  // namespace swell::passes
