#pragma once

#include "ir/function.h"

namespace swell::backend::ptx {

/// Puts each group of `wgmma`s in the form that PTX demands: its register operands are written first, into
/// registers of their own, then comes a fence, and then the group with nothing in between. Runs last.
void fence_products(ir::Function& function);

}  // namespace swell::backend::ptx
