#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Makes the factors of `scaled` operands constant along each product: one whose factors change from block to
/// block of the summed dimension becomes a product for each block.
void split_at_factors(ir::Function& function);

}  // namespace swell::passes
