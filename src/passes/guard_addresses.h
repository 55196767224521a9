#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Holds each address of thread IR to its buffer's span, or to the workgroup's shared memory, unless that is
/// proved or the copy engine clips it. A bad one is recorded and its access skipped; what a wave does as one,
/// or waits for, is moved inside instead. After `check_indices` this finds only the compiler's own mistakes.
void guard_addresses(ir::Function& function);

}  // namespace swell::passes
