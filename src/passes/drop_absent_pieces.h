#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Drops the pieces of a ragged last step's products that lie past the end of the sum, and so add only zeros.
/// That takes an instruction that reads shared memory: for the others, a piece need not be a run of the sum.
void drop_absent_pieces(ir::Function& function, const lang::Directives& schedule,
                        const target::Target& target);

}  // namespace swell::passes
