#pragma once

#include <span>

#include "ir/opcode.h"
#include "sim/elements.h"

namespace swell::sim {

/// Fills `result` as ir::evaluate would, but quickly, if the operation and its types are common ones.
/// Otherwise gives false. The operands have the result's axes; the second of two may be one number instead.
bool run_typed_loop(ir::Opcode code, std::span<const Value> operands, Elements& result);

}  // namespace swell::sim
