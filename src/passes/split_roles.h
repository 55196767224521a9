#pragma once

#include "ir/function.h"
#include "target/target.h"

namespace swell::passes {

/// Gives the copies that producers make to waves of their own, with the control flow that they need.
void split_roles(ir::Function& function, const target::Target& target);

}  // namespace swell::passes
