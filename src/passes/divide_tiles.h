#pragma once

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// Repeats each operation for every piece of the dimensions that the schedule divides, so that later passes
/// can stage and order the pieces one by one.
void divide_tiles(ir::Function& function, const lang::Directives& schedule);

}  // namespace swell::passes
