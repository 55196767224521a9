#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Where groups of waves multiply together, has them start their products in turn, so that one group's
/// arithmetic runs under the next one's products. A turn holds nothing that waits for the other groups.
void stagger_groups(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
