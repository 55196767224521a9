#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sim/amd/emulator.h"
#include "sim/amd/wave.h"

namespace swell::sim::amd {

/// What the runtime and the command processor set up for a launch, as LLVM's AMDGPUUsage describes it.
class Dispatch {
 public:
  /// Refuses a launch that hardware would.
  Dispatch(const amdgpu::CodeObject& object, const Program& program, const Launch& launch);

  std::int64_t workgroups() const { return launch_.grid[0] * launch_.grid[1] * launch_.grid[2]; }
  std::int64_t threads() const { return launch_.block[0] * launch_.block[1] * launch_.block[2]; }
  std::int64_t lds_bytes() const { return program_.kernel.lds_bytes + launch_.extra_lds_bytes; }
  std::uint64_t code_base() const { return reinterpret_cast<std::uint64_t>(image_.bytes().data()); }

  /// The launch's tensors, the arguments, the dispatch packet and the loaded code object.
  std::vector<Tensor> reachable_memory() const;

  /// Gives a wave the registers that the kernel's descriptor asks for, and its first instruction.
  void start(Wave& wave) const;

 private:
  void check_launch() const;
  void fill_arguments();
  void fill_packet();
  void start_scalars(Wave& wave) const;

  const Program& program_;
  const Launch& launch_;
  Array arguments_, packet_, image_;
};

}  // namespace swell::sim::amd
