#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Refuses directives that name nothing in the kernel or ask more than the chip has, and sets the number of
/// waves.
void check_schedule(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
