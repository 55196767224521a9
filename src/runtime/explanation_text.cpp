// An explanation as lines of text.

#include <fmt/core.h>

#include "swell/explanation.h"

namespace swell {
namespace {

std::string grid_text(const Explanation& explanation) {
  std::string text =
      explanation.workgroups ? fmt::format("{} workgroups", *explanation.workgroups) : "as the sizes require";
  if (explanation.cluster > 1) text += fmt::format(", in clusters of {}", explanation.cluster);
  if (explanation.persistent > 0) {
    text += fmt::format(", persistent: at most {} on each processor", explanation.persistent);
  }
  return text;
}

/// The counts are for `steps` steps, and the text is for one.
std::string counts_text(const std::vector<Explanation::Count>& counts, int steps = 1) {
  std::string text;
  for (const Explanation::Count& count : counts) {
    text += fmt::format("  {:>5g} {}", static_cast<double>(count.count) / steps, count.operation);
    text += count.memory.empty() ? "\n" : fmt::format(" {}, {} bytes\n", count.memory, count.bytes);
  }
  return text;
}

std::string loop_text(const Explanation::Loop& loop) {
  return fmt::format("\nloop{}{}{}{}\n{}", loop.dim.empty() ? "" : " over ", loop.dim,
                     loop.location.empty() ? "" : " at ", loop.location, counts_text(loop.counts));
}

std::string loop_text(const Explanation::SteadyLoop& loop) {
  std::string text =
      fmt::format("\nsteady loop of the code object, for each wave and step ({} in a trip)\n{}", loop.steps,
                  counts_text(loop.kinds, loop.steps));
  if (loop.others_per_matrix > 0)
    text += fmt::format("  {:>5.2f} others for each matrix instruction\n", loop.others_per_matrix);
  return text + "\nby mnemonic\n" + counts_text(loop.instructions, loop.steps);
}

}  // namespace

std::string to_string(const Explanation& explanation) {
  std::string text;
  const auto line = [&](std::string_view label, const auto& value) {
    text += fmt::format("{:<14}{}\n", label, value);
  };
  line("kernel", fmt::format("{} for {}", explanation.kernel, explanation.target));
  line("schedule", explanation.schedule);
  if (explanation.threads > 0) {
    line("grid", grid_text(explanation));
    line("threads", explanation.threads);
    line("shared bytes", explanation.shared_bytes);
  }
  if (explanation.registers && explanation.spill_bytes) {
    line("registers", fmt::format("{}, by {}", *explanation.registers, explanation.registers_source));
    line("spills", fmt::format("{} bytes", *explanation.spill_bytes));
  } else {
    line("registers", fmt::format("unknown: {}", explanation.registers_source));
  }
  if (explanation.accumulator_registers) line("accumulators", *explanation.accumulator_registers);
  if (explanation.scalar_registers) line("scalars", *explanation.scalar_registers);
  if (explanation.occupancy)
    line("occupancy", fmt::format("{} workgroup(s) on each processor", *explanation.occupancy));
  for (const std::string& warning : explanation.warnings) line("warning", warning);
  for (const std::string& note : explanation.notes) line("note", note);
  if (explanation.steady_loop) return text + loop_text(*explanation.steady_loop);
  for (const Explanation::Loop& loop : explanation.loops) text += loop_text(loop);
  return text;
}

}  // namespace swell
