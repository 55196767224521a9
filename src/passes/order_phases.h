#pragma once

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// Sorts the work of each pipelined step into the phases of the schedule, and refuses an order in which a
/// value would be used before it is made.
void order_phases(ir::Function& function, const lang::Directives& schedule);

}  // namespace swell::passes
