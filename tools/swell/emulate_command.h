#pragma once

#include <string>

namespace swell::cli {

/// The arguments of `swell emulate`, as typed.
struct EmulateOptions {
  std::string code_object;
  std::string launch;
  std::string input;
  std::string output;
};

/// Runs an AMD code object on the input's tensors, and writes them all to the output.
void emulate_command(const EmulateOptions& options);

}  // namespace swell::cli
