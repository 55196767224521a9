#pragma once

#include <memory>
#include <string>

#include "swell/compile.h"

namespace swell {

/// As JitKernel, for code that traces its kernels anew: it knows a kernel and a schedule by what they hold,
/// and keeps every variant alive. Copies share their variants. Safe to use from several threads.
class KernelStore {
 public:
  KernelStore();

  /// The variant for these tensors. It reads none of their memory.
  CompiledKernel variant(const Kernel& kernel, const Schedule& schedule, const JitOptions& options,
                         const std::string& target, const Arguments& arguments) const;
  /// How many variants it holds.
  int size() const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

}  // namespace swell
