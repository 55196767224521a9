#pragma once

#include "ir/function.h"
#include "target/target.h"

namespace swell::passes {

/// Sends through shared memory each conversion that moves elements or partial results between waves, or
/// elements between lanes. Reductions and K split among waves end here, and so do the results of atomics and
/// volatile reads, on which all threads must agree.
void resolve_conversions(ir::Function& function, const target::Target& target);

}  // namespace swell::passes
