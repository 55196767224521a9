#pragma once

#include <string>

#include "runtime/program.h"

namespace swell::runtime {

/// C99 that loads the program's code and launches it as the device `cuda` or `hip` does. It checks sizes,
/// assumptions, strides, alignment and spans; it cannot see the arrays' shapes, and does not look for
/// overlap.
std::string c_header(const Program& program);

}  // namespace swell::runtime
