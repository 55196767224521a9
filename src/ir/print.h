#pragma once

#include <string>

#include "ir/function.h"

namespace swell::ir {

/// The function as text for people to read, at any level.
std::string to_string(const Function& function);

/// An expression with the names of the parameters in it, as "2*(K / 256)".
std::string to_string(const Function& function, const Expr& expr);

/// A type, as "bf16[M=128, K=64]".
std::string to_string(const Function& function, const Type& type);

}  // namespace swell::ir
