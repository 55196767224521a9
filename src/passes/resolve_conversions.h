#pragma once

#include "ir/function.h"
#include "target/target.h"

namespace swell::passes {

/// Sends through shared memory each conversion that moves elements or partial results between waves, or
/// elements between lanes. Reductions, K split among waves and the results of atomics all end here.
void resolve_conversions(ir::Function& function, const target::Target& target);

}  // namespace swell::passes
