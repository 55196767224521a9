#pragma once

#include "ir/function.h"
#include "target/target.h"

namespace swell::passes {

/// Notes, for `explain`, the worst bank conflict among the shared reads and among the writes of each line. It
/// looks at the first wave in the first step, and changes no code.
void note_bank_conflicts(ir::Function& function, const target::Target& target);

}  // namespace swell::passes
