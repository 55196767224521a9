#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Replaces the elements that do not exist by each reduction's identity, unless they are known to read as
/// zero already. From here on a reduction or product covers its whole tile, and a product only notes
/// how many terms it has at most.
void mask_reductions(ir::Function& function);

}  // namespace swell::passes
