#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/function.h"

// A kernel's names, sizes and text as C spells them.

namespace swell::runtime {

using Texts = std::vector<std::string>;

std::string joined(const Texts& texts, std::string_view separator, std::string_view if_none = "");

/// The function with names that can end C identifiers, and that still differ.
ir::Function with_c_names(ir::Function function);

/// Text that stays on its line and inside its comment.
std::string comment_text(std::string text);

/// One literal for each line.
std::string string_literal(const std::string& text);

/// What the launch function calls the argument that a parameter comes from.
std::string argument_name(const ir::Function& function, const ir::Parameter& parameter);

/// The value of a parameter, or of an expression over them, inside the launch function.
std::string parameter_text(const ir::Function& function, const ir::Parameter& parameter);
std::string to_c(const ir::Function& function, const Expr& expr);

}  // namespace swell::runtime
