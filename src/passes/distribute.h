#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Gives every tile a layout. Products fix theirs; a value computed from reads alone is computed in each
/// layout that is wanted of it, and any other is converted. Makes the function distributed IR.
void distribute(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
