#pragma once

#include "ir/function.h"
#include "swell/kernel.h"

namespace swell::lang {

/// The traced tile IR. Tile sizes are unknown, each size is a parameter (of the divisor that encodings need),
/// and buffers have their shapes but no strides.
const ir::Function& function_of(const Kernel& kernel);

}  // namespace swell::lang
