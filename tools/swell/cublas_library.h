#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "support/error.h"
#include "swell/scalar.h"

// What the callers of cuBLAS and cuBLASLt have in common. The numbers are those of cublas_api.h and
// library_types.h.

namespace swell::cli::cublas {

inline constexpr int kAsItIs = 0, kTransposed = 1, kSumInF32 = 68;

/// What NVIDIA recommends for Hopper.
inline constexpr std::int64_t kWorkspaceBytes = std::int64_t{32} << 20;

/// Version 13 or 12 of the library, or null.
void* open_library(const std::string& name);

template <class Function>
Function* find(void* library, const std::string& name) {
  void* address = dlsym(library, name.c_str());
  if (address == nullptr) fail("cuBLAS has no function {}; reinstall it", name);
  return reinterpret_cast<Function*>(address);
}

void check(int status, std::string_view function);

int type_code(Scalar type);

}  // namespace swell::cli::cublas
