#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Cuts each product into the pieces that the schedule asks for along its summed dimension, and the reads of
/// its operands too if phases name those pieces.
void cut_products(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
