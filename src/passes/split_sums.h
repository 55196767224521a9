#pragma once

#include "passes/deal_work.h"

namespace swell::passes {

/// Narrows the split loop in a tile's program to the workgroup's share, and leaves what follows to the
/// workgroup that gets the whole sums. The bounds checks that were dropped for all steps stay right for some.
void split_sums(ir::Function& function, ir::Block& tile, const Share& share,
                const lang::Directives& schedule);

}  // namespace swell::passes
