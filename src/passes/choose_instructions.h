#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Picks the matrix instruction of each product. Where one takes the narrow data and the scales that both
/// operands were widened from, the product reads those; any other multiplies the widened values, which lose
/// nothing. Accumulate::exact rules out instructions with short sums.
void choose_instructions(ir::Function& function, const lang::Directives& schedule,
                         const target::Target& target);

}  // namespace swell::passes
