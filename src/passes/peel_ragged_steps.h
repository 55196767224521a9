#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Gives the last step of a loop a loop of its own where its tile may be ragged, so that the other steps need
/// no masks.
void peel_ragged_steps(ir::Function& function);

}  // namespace swell::passes
