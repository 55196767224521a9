#pragma once

#include <string>
#include <string_view>

#include "runtime/program.h"

// The sections of `explain --html`, each as HTML and in a file of its name.

namespace swell::runtime::page {

std::string pipeline(const Program& program);
std::string layouts(const Program& program);
std::string shared_memory(const Program& program);
std::string loop_code(const Program& program);

/// Text that stays text, in an element or a quoted attribute. Every name and source line goes through it.
std::string escaped(std::string_view text);

/// A pale CSS colour. Those of near numbers are far apart.
std::string colour(std::int64_t number);

/// A part that the reader can fold. Both texts are HTML.
std::string details(const std::string& summary, const std::string& body, bool is_open);

}  // namespace swell::runtime::page
