#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Gives the function the workspaces that `join` needs for so many parts' sums and tiles' counters.
void add_workspaces(ir::Function& function, const ir::Op& join, const Expr& slots, const Expr& counters);

/// Spells out each `join`. Every part writes its sums and takes a ticket, and the one that gets the last adds
/// them in order, so no workgroup ever waits for another. In a cluster, the first reads the others' shared
/// memory.
void join_parts(ir::Function& function);

}  // namespace swell::passes
