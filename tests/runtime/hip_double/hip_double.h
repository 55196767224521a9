#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

// A shared library that stands in for libamdhip64. Its GPU's memory is the host's, and it hands each launch
// to the test, which has the emulator.

namespace swell::test {

/// What hipModuleLaunchKernel was given.
struct HipLaunch {
  /// The module's bytes, and the function's name.
  std::string code_object, kernel;
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  void* stream;
  void** arguments;
};

/// What the library pretends, and what it has seen. Its function "hip_double" gives the address of this.
struct HipDouble {
  int version = 70'125'424;
  int devices = 2;
  std::string chip = "gfx950:sramecc+:xnack-";
  int processors = 3;
  std::size_t free_bytes = std::size_t{1} << 30;
  int load_status = 0, event_status = 0;
  /// Gives the launch's status.
  std::function<int(const HipLaunch&)> run;

  int current_device = 0, last_error = 0, capture_mode = 0;
  int loads = 0, unloads = 0;
  /// The size of each, by address.
  std::map<std::byte*, std::size_t> allocations;
};

}  // namespace swell::test
