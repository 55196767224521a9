#pragma once

#include <string>
#include <vector>

namespace swell::test {

/// What a run of the `swell` program left behind.
struct ProgramResult {
  /// The exit status, or 128 plus the signal that ended it.
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs `swell` with these arguments, with no shell in between, and waits for it.
ProgramResult run_swell(std::vector<std::string> arguments);

}  // namespace swell::test
