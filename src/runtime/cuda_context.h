#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "runtime/cuda_driver.h"
#include "swell/error.h"

namespace swell::cuda {

/// The primary context of a visible GPU: the one that the CUDA runtime and PyTorch use too.
/// Like them, Swell keeps it until the process ends.
struct Context {
  Driver driver;
  int ordinal = 0;
  Handle handle = nullptr;
  std::string gpu_name;
  int processors = 0;
  std::int64_t l2_bytes = 0;
};

/// Throws unless the GPU runs sm_90a code.
Context open_context(const SymbolLookup& lookup = open_driver_library(), int ordinal = 0);

/// An error from opening a GPU, without the way out that ends it.
std::string cause_of(const Error& error);

/// Makes a context the thread's current one until the end of the scope.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Status (*pop_)(Handle*);
};

/// Owns a handle or an allocation, and calls `release` on it in its context.
std::shared_ptr<void> own(const Context& context, Handle handle,
                          const std::function<Status(Handle)>& release);

}  // namespace swell::cuda
