#pragma once

#include <string>

#include "ir/function.h"

namespace swell::passes {

/// Gives the function a buffer of `size` elements that the runtime supplies, aligned to 16 bytes.
void add_workspace(ir::Function& function, ir::Buffer::Use use, const std::string& name, Scalar element,
                   const Expr& size);

}  // namespace swell::passes
