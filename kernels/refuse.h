#pragma once

#include <fmt/core.h>

#include "swell/error.h"

namespace swell::kernels {

/// Refuses a user's input. The message names the cause, the numbers and the way out.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<const Args&...> format, const Args&... args) {
  throw Error(Error::Kind::bad_input, fmt::vformat(format, fmt::make_format_args(args...)));
}

}  // namespace swell::kernels
