#pragma once

#include <fmt/core.h>

#include <source_location>
#include <string_view>

#include "swell/error.h"

namespace swell {

/// Formats a message and throws it. Call it through the functions below.
[[noreturn]] void throw_error(Error::Kind kind, const Location& location, fmt::string_view format,
                              fmt::format_args args);

/// Refuses a user's input. The message names the cause, the numbers and the way out.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> format, const Args&... args) {
  throw_error(Error::Kind::bad_input, {}, format, fmt::make_format_args(args...));
}

/// Refuses what the author wrote at `location`.
template <class... Args>
[[noreturn]] void fail_at(const Location& location, fmt::format_string<const Args&...> format,
                          const Args&... args) {
  throw_error(Error::Kind::bad_input, location, format, fmt::make_format_args(args...));
}

/// Reports what a running kernel did wrong at `location`.
template <class... Args>
[[noreturn]] void fault_at(const Location& location, fmt::format_string<const Args&...> format,
                           const Args&... args) {
  throw_error(Error::Kind::fault, location, format, fmt::make_format_args(args...));
}

/// Reports a bug in Swell.
[[noreturn]] void internal_error(std::string_view message,
                                 std::source_location source = std::source_location::current());

/// Checks one of Swell's own invariants, in every build type.
inline void ensure(bool holds, std::string_view message,
                   std::source_location source = std::source_location::current()) {
  if (!holds) internal_error(message, source);
}

}  // namespace swell
