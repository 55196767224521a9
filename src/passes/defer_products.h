#pragma once

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// Moves each step's last product, and the copies that it reads, to just after the next step's first product.
/// The arithmetic between the two then runs under it. The first step and the last product get code of their
/// own. A loop that does not allow this stays as it is, with a note.
void defer_products(ir::Function& function, const lang::Directives& schedule);

}  // namespace swell::passes
