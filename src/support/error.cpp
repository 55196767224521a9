#include "support/error.h"

namespace swell {

std::string to_string(const Location& location) {
  return location.line == 0 ? std::string() : fmt::format("{}:{}", location.file, location.line);
}

Error::Error(Kind kind, const std::string& message, Location location)
    : std::runtime_error(location.line == 0 ? message : to_string(location) + ": " + message),
      kind_(kind),
      location_(location) {}

void throw_error(Error::Kind kind, const Location& location, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args), location);
}

void internal_error(std::string_view message, std::source_location source) {
  throw Error(Error::Kind::internal,
              fmt::format("internal error (a bug in Swell; please report it): {}", message), source);
}

}  // namespace swell
