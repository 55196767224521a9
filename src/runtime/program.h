#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

#include "backend/llvm/code_object.h"
#include "ir/function.h"
#include "runtime/cuda_module.h"
#include "target/target.h"

namespace swell::runtime {

/// The target of kernels that stay tile IR.
inline constexpr std::string_view kCpuTarget = "cpu";

/// The chip that a target's name means, or null for `cpu`. Any other name is an error.
const target::Target* find_chip(const std::string& name);

/// What compiling gives. The cache stores every field.
struct Code {
  std::string target, schedule;
  /// For `cpu` only the first is filled in.
  ir::Function tile, distributed, thread;
  std::string assembly;
  /// These two are only for AMD's chips, and the first only if the back end was LLVM.
  std::string llvm_ir;
  std::shared_ptr<const amdgpu::CodeObject> code_object;
  /// In place of code from the direct back end, if the registers do not suffice: what was live.
  std::string overflow;

  /// Fills `llvm_ir`, `code_object` and `assembly`.
  void compile_llvm(std::string text);

  /// The last level: the one that runs.
  const ir::Function& function() const { return target == kCpuTarget ? tile : thread; }
};

/// What a CompiledKernel holds.
struct Program : Code {
  /// The code as loaded in each CUDA context that has run it.
  mutable std::map<cuda::Handle, cuda::Module> modules;
  /// The kernel as HIP has loaded it, by the GPU's number. It owns its module.
  mutable std::map<int, std::shared_ptr<void>> hip_functions;
  /// What the graphs that hold its launches use besides.
  mutable std::set<std::shared_ptr<void>> kept;
  mutable std::mutex modules_mutex;

  void keep(std::shared_ptr<void> resource) const {
    const std::scoped_lock lock(modules_mutex);
    kept.insert(std::move(resource));
  }
};

}  // namespace swell::runtime
