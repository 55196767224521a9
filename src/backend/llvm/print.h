#pragma once

#include <string>

#include "ir/function.h"
#include "target/target.h"

namespace swell::backend::llvm {

/// The name of the function's kernel.
std::string entry_name(const ir::Function& function);

/// Thread IR as a module of LLVM IR with one kernel, and the author's lines as debug information. Its
/// arguments are Function::parameters, each as 64 bits. It is launched on a one-dimensional grid; its shared
/// memory is static.
std::string print(const ir::Function& function, const target::Target& target);

}  // namespace swell::backend::llvm
