#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "swell/array.h"
#include "swell/tile.h"

namespace swell {

struct PrintOptions {
  /// How many times one launch may run this `print` with nothing lost. 0 means as many tiles as have 2^22
  /// elements, from 16 to 4096.
  std::int64_t capacity = 0;
};

/// In a kernel: hands a tile, an index (as i64) or a number to the host. The launch then waits for the kernel
/// and writes what it printed to standard output: workgroup by workgroup, and in each in program order.
void print(const std::string& label, const Operand& value, const PrintOptions& options = {},
           Location location = std::source_location::current());

/// What one `print` gave in one workgroup at one time.
struct Printed {
  std::string label;
  Location location;
  /// Where the current tile starts: along the grid's dimensions, then along those of the enclosing loops.
  std::vector<DimValue> origin;
  /// The step of each enclosing loop, counted from 0, outermost first.
  std::vector<std::int64_t> steps;
  /// The axes of `value`.
  std::vector<Dim> dims;
  /// The elements that exist.
  Array value;
};

/// The lines that a launch writes for it.
std::string to_string(const Printed& printed);

/// While it lives, what this thread's launches print comes here and is not written. A launch that passes a
/// capacity then throws, after the kernel has ended. Of nested ones the newest receives.
class Capture {
 public:
  Capture();
  ~Capture();
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;

  /// Launch after launch.
  std::vector<Printed> printed;
};

}  // namespace swell
