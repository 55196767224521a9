#pragma once

#include "ir/function.h"

namespace swell::backend::ptx {

/// Ends a step with a wait if the next would load or carry a register operand while the product that reads
/// the last one still runs. Copying the operand after the wait is not enough: ptxas removes the copy, and the
/// load then lands in the product's own registers.
void land_products(ir::Function& function);

}  // namespace swell::backend::ptx
