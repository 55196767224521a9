#pragma once

#include <span>

namespace swell::cli {

/// If the arguments ask to compile, explain or run FILE.py:NAME, this process becomes the Python package's
/// command. The interpreter is SWELL_PYTHON, or the build's own, or python3.
void hand_over_python_kernel(std::span<char* const> arguments);

}  // namespace swell::cli
