#pragma once

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// Splits loops of thread IR in two: one that runs the schedule's number of steps in each turn, and one for
/// the steps left over. If the schedule drains, those include every step that would fetch past the end, so
/// that the first loop's addresses need no limit. Says whether it changed any.
bool unroll_loops(ir::Function& function, const lang::Directives& schedule);

}  // namespace swell::passes
