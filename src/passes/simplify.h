#pragma once

#include "ir/function.h"

namespace swell::passes {

/// On thread IR: applies the rules of fold.h, computes equal values once, removes loops and branches whose
/// course is known, and drops what is then dead.
void simplify(ir::Function& function);

}  // namespace swell::passes
