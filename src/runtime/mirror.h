#pragma once

#include "runtime/executor.h"

namespace swell::runtime {

/// Runs a call whose buffers are the host's on a device with memory of its own, and copies the outputs back.
/// Each copy has its original's strides, gaps, overlaps and address modulo 256, and lies between bytes of
/// 0xFF, which are NaN in every float type. A kernel that changes one of those is reported as a fault.
void run_mirrored(const Executor& executor, const Program& program, Call call);

}  // namespace swell::runtime
