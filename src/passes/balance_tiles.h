#pragma once

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// Sets Function::balance for a traced kernel whose sizes and strides are known, or notes why it cannot be
/// set. That takes a proof that the elements along the dimension never meet, and that the kernel cannot tell
/// where its tiles start.
void plan_balance(ir::Function& function, const lang::Directives& schedule);

/// Turns off the elements past a tile's share, in every access to a tensor.
void guard_shares(ir::Function& function);

/// How many of an access's elements along the balanced dimension lie in the share, which may be none or more
/// than it has. Empty if it lacks that dimension.
std::optional<Expr> share_of(const ir::Function& function, const ir::Op& access);

}  // namespace swell::passes
