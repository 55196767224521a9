#pragma once

#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

namespace swell {

/// A line of the author's source. As a defaulted last argument it captures the caller's line.
struct Location {
  /// Must outlive every kernel, schedule and error that carries it.
  std::string_view file;
  /// 0 when unknown.
  int line = 0;

  Location() = default;
  Location(std::string_view file_name, int line_number) : file(file_name), line(line_number) {}
  Location(const std::source_location& source)
      : file(source.file_name()), line(static_cast<int>(source.line())) {}
};

/// "file:line", or an empty string for an unknown location.
std::string to_string(const Location& location);

/// The one exception type that Swell throws. `what()` starts with the location, when there is one.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    bad_input,  ///< A kernel, schedule, setting, file or launch that Swell refuses.
    fault,      ///< A race, deadlock or bad access found while a kernel ran.
    internal,   ///< A broken invariant: a bug in Swell.
  };

  Error(Kind kind, const std::string& message, Location location = {});

  Kind kind() const { return kind_; }
  const Location& location() const { return location_; }

 private:
  Kind kind_;
  Location location_;
};

}  // namespace swell
