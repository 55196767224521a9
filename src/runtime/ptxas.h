#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// NVIDIA's assembler, for cubins and for `explain`. A launch does not need it.

namespace swell::runtime {

/// Whether PTX is to name its source lines, for profilers: SWELL_LINE_INFO is set, and not to 0.
bool wants_line_info();

/// The path of ptxas, on PATH or else in CUDA_HOME/bin.
std::optional<std::string> find_ptxas();

/// What ptxas gives.
struct Assembled {
  std::string cubin;
  /// What `ptxas -v` printed.
  std::string log;
};

/// If ptxas refuses the text, the error holds its log.
Assembled assemble(const std::string& ptxas, const std::string& ptx, const std::string& target);

/// Refuses the schedule if that is why ptxas, or the driver's copy of it, gave up. Only it knows its exact
/// needs.
void check_found_registers(std::string_view log);

/// What a log of ptxas, or of the driver's copy of it, says about the one kernel in it.
struct AssemblerReport {
  std::optional<int> registers, spill_bytes;
  std::vector<std::string> warnings;
};

AssemblerReport parse_assembler_log(std::string_view log);

}  // namespace swell::runtime
