#pragma once

#include <span>

#include "ir/function.h"

namespace swell::passes {

/// In thread IR, replaces each cast from f32 to an 8-bit float by integer operations, but for the types that
/// the chip converts to itself.
void encode_bytes(ir::Function& function, std::span<const Scalar> native);

}  // namespace swell::passes
