#pragma once

#include <string>
#include <vector>

namespace swell::cli {

/// The arguments of `swell quantize`, as typed.
struct QuantizeOptions {
  std::string input;
  std::string output;
  std::string format;
  std::string scale_rule = "floor";
  /// Shell patterns on whole tensor names.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
};

/// Quantizes the weights of a checkpoint, copies its other tensors, and prints what it copied and why.
void quantize_command(const QuantizeOptions& options);

}  // namespace swell::cli
