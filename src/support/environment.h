#pragma once

#include <cstdlib>
#include <string_view>

namespace swell {

/// Whether the environment variable is set, to anything but 0 or nothing.
inline bool is_switched_on(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

}  // namespace swell
