#pragma once

#include "ir/function.h"
#include "target/target.h"

namespace swell::passes {

/// Places every shared array in one arena. Arrays whose lives do not overlap share space.
void allocate_shared(ir::Function& function, const target::Target& target);

}  // namespace swell::passes
