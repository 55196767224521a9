#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Takes the factors of `scaled` operands out of each product, and out of its loop where they do not change
/// there, so that the matrix instruction sees narrow values and the sum is multiplied once.
void hoist_factors(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
