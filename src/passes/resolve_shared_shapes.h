#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Puts each shared tensor's physical shape, one workgroup's part with its padding, into its type, and checks
/// views against their parents. The verifier refuses a shape that this has not resolved.
void resolve_shared_shapes(ir::Function& function);

}  // namespace swell::passes
