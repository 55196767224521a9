#pragma once

#include "backend/ptx/writer.h"

// ptxas 13.0 counts the register operands of a product that runs on into the next step as live from the
// kernel's start, since nothing writes them before the first step. Those of several loops add up, and it then
// serializes all products.

namespace swell::backend::ptx {

/// Prints, before a loop, writes to such operands. Gives the start of its body: reads of them on a path that
/// is never taken, without which ptxas would drop the writes. Does nothing for a kernel's only such loop.
std::string bound_operands(Writer& out, const ir::Block& body);

}  // namespace swell::backend::ptx
