#pragma once

#include "runtime/program.h"
#include "swell/explanation.h"

namespace swell::runtime {

/// Reads the counts off the last IR, and asks ptxas or else the driver for registers and spills.
/// For AMD's chips those come from the code object, and so does the steady loop.
Explanation explain(const Program& program);

/// As `swell explain --json` prints it.
std::string to_json(const Explanation& explanation);

}  // namespace swell::runtime
