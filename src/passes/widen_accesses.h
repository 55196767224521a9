#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Merges the accesses of a thread whose addresses differ by constants into wide ones, under one mask, where
/// their alignment is proved. It takes time linear in their number, and notes why a global one stays narrow.
void widen_accesses(ir::Function& function, int max_bytes);

}  // namespace swell::passes
