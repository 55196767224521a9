#pragma once

#include <string>

#include "ir/function.h"
#include "target/target.h"

namespace swell::backend::direct {

/// A kernel's assembly, or why there is none.
struct Assembly {
  std::string text;
  /// If the registers do not suffice: what was live where the most were.
  std::string overflow;
};

/// Thread IR as assembly for gfx950 or gfx942. It is launched as the kernel of llvm::print is.
Assembly compile(const ir::Function& function, const target::Target& target);

/// The text without its line table, which the comments repeat.
std::string for_reading(const std::string& text);

}  // namespace swell::backend::direct
