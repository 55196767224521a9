#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"
#include "swell/array.h"

namespace swell::sim {

/// What a launch gives a function, after the runtime has checked it. All memory is the host's.
struct Launch {
  /// One for each of Function::buffers, with explicit strides.
  std::vector<ArrayView> buffers;
  /// One for each of Function::parameters.
  std::vector<std::int64_t> parameters;
};

/// Executes tile IR, with tile sizes and shared shapes resolved, on all cores. This defines what a kernel
/// means. Throws a fault for an access outside an array and for a read of shared memory that nothing wrote.
void run_tiles(const ir::Function& function, const Launch& launch);

/// Executes thread IR for sm_90a on `workgroups` workgroups, with copies and products asynchronous.
/// Throws a fault, at the author's line, for a race, a deadlock, a use of memory that nothing wrote, or an
/// access outside a tensor.
void run_threads(const ir::Function& function, const Launch& launch, std::int64_t workgroups);

}  // namespace swell::sim
