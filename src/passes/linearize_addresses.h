#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Rewrites each global address in a loop that is start + counter * stride as start + a running offset. The
/// loop keeps one offset for each stride. An address that is not affine in the counter stays as it is.
void linearize_addresses(ir::Function& function);

}  // namespace swell::passes
