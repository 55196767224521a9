#pragma once

#include "ir/function.h"

namespace swell::passes {

/// Completes each `record` of specialized tile IR with its workgroup and its steps, and turns its value into
/// words. From here on it means the same wherever a pass moves or repeats it. It needs every `tile_index`,
/// and so comes before dead code is removed.
void place_probes(ir::Function& function);

}  // namespace swell::passes
