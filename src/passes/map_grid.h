#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Derives each tile index from the workgroup's number, in clusters and bands, gives the workgroup its part
/// of a split sum, and wraps the body of a persistent kernel in its loop over tiles.
void map_grid(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
