#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Moves what the computing waves stage `ahead` to an earlier step, with a prologue for the first steps.
/// Copies wait in their ring, and values in registers that the loop carries. Nothing is fetched past the end.
void pipeline_loops(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
