#pragma once

#include <string>
#include <vector>

namespace swell::cli {

/// The arguments of `swell pack` and `swell unpack`, as typed.
struct PackOptions {
  std::string input, output;
  /// These two are only for `pack`. The settings are gemm's, each KEY=VALUE.
  std::string target;
  std::vector<std::string> settings;
};

/// Lays out a file's matrices as gemm takes them on the target, and copies its other tensors.
void pack_command(const PackOptions& options);

/// Makes a file's packed matrices row-major again, and copies its other tensors.
void unpack_command(const PackOptions& options);

}  // namespace swell::cli
