#pragma once

#include <string_view>

#include "ir/function.h"

namespace swell::ir {

/// Checks that the function is legal at its level: SSA form, which operations may appear, their types and
/// their layouts. Throws an internal error that names `pass`, the one that ran last.
void verify(const Function& function, std::string_view pass);

}  // namespace swell::ir
