#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// The dependence analysis. It follows what is in flight and which bytes each operation touches, and places
/// every wait, release and barrier: each as late and as weak as is safe. A target only spells them.
void synchronize(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

}  // namespace swell::passes
