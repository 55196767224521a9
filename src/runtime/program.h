#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "ir/function.h"
#include "runtime/cuda_module.h"
#include "target/target.h"

namespace swell::runtime {

/// The target of kernels that stay tile IR.
inline constexpr std::string_view kCpuTarget = "cpu";

/// The chip that a target's name means, or null for `cpu`. Any other name is an error.
const target::Target* find_chip(const std::string& name);

/// What a CompiledKernel holds.
struct Program {
  std::string target, schedule;
  /// For `cpu` only the first is filled in.
  ir::Function tile, distributed, thread;
  std::string assembly;

  /// The last level: the one that runs.
  const ir::Function& function() const { return target == kCpuTarget ? tile : thread; }

  /// The code as loaded in each CUDA context that has run it.
  mutable std::map<cuda::Handle, cuda::Module> modules;
  mutable std::mutex modules_mutex;
};

}  // namespace swell::runtime
