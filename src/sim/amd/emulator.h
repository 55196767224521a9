#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backend/llvm/code_object.h"
#include "support/limits.h"
#include "swell/array.h"

namespace swell::sim::amd {

/// Memory that a kernel may reach, at its host address.
struct Tensor {
  std::string name;
  ArrayView view;
  bool writable = true;
};

/// What a runtime gives a kernel.
struct Launch {
  /// May be empty if the code object has one kernel.
  std::string kernel;
  /// In workgroups.
  std::array<std::int64_t, 3> grid = {1, 1, 1};
  /// In threads.
  std::array<std::int64_t, 3> block = {1, 1, 1};
  /// Added to the kernel's static size.
  std::int64_t extra_lds_bytes = 0;
  /// The start of the argument segment. The rest is zero, but for the hidden arguments that describe the
  /// grid.
  std::vector<std::byte> arguments;
  std::vector<Tensor> tensors;
  /// If not empty, only these workgroups run. Each is x + grid[0] * (y + grid[1] * z).
  std::vector<std::int64_t> workgroups;
  /// Whether to ask for the wait states that LLVM adds beyond AMD's guides. AMD's own kernels lack them.
  bool as_strict_as_llvm = true;
  /// A wave that runs more instructions is taken to be in an endless loop.
  std::int64_t instruction_limit = limits::simulated_steps();
};

/// Runs a kernel of any compiler's code object, on all cores. Throws a fault, at the author's line if there
/// is a line table, for a missing wait or wait state, a race in LDS or between workgroups, a use of a value
/// that nothing wrote, an access outside the tensors, or a barrier that not all waves reach. An instruction
/// that the emulator does not know, and a launch that hardware would refuse, are bad input.
void emulate(const amdgpu::CodeObject& object, const Launch& launch);

}  // namespace swell::sim::amd
