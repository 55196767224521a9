#pragma once

#include <string>

#include "ir/function.h"

namespace swell::backend::ptx {

/// The CUDA version, as cuDriverGetVersion gives it, that first takes the PTX version we print.
inline constexpr int kMinimumDriverVersion = 12000;

/// The name of the function's entry point.
std::string entry_name(const ir::Function& function);

/// Thread IR as a PTX module with one entry. Its arguments are Function::parameters, each as 64 bits, then
/// Function::tensor_maps, each as a CUtensorMap by value. It is launched on a one-dimensional grid with
/// Grid::shared_bytes of dynamic shared memory; the module itself fixes the size of a cluster.
/// `with_lines` adds the operations' source lines, as `.file` and `.loc`.
std::string print(const ir::Function& function, bool with_lines = false);

/// Whether the PTX has those.
inline bool has_lines(const std::string& ptx) { return ptx.find("\n.file ") != std::string::npos; }

}  // namespace swell::backend::ptx
