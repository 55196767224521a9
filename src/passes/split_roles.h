#pragma once

#include <functional>

#include "ir/function.h"
#include "lang/directives.h"
#include "target/target.h"

namespace swell::passes {

/// Gives the copies that producers make to waves of their own, with the control flow that they need.
void split_roles(ir::Function& function, const lang::Directives& schedule, const target::Target& target);

/// A copy of `program` with only the effects that are kept, and the scalar code that steers those.
ir::Block steering_program(ir::Function& function, const ir::Block& program,
                           const std::function<bool(const ir::Op&)>& is_kept);

}  // namespace swell::passes
