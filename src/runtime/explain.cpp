#include "runtime/explain.h"

#include <algorithm>
#include <tuple>

#include "runtime/ptxas.h"
#include "support/error.h"

namespace swell {
namespace runtime {
namespace {

/// By operation, memory and bytes.
using Counts = std::map<std::tuple<std::string, std::string, std::int64_t>, int>;

std::int64_t bytes_moved(const ir::Function& function, const ir::Op& op) {
  const ir::Type& type = function.type(op.results.empty() ? op.operands.back() : op.result());
  return type.elements() * type.width * byte_size(type.element);
}

Counts::key_type classify(const ir::Function& function, const ir::Op& op) {
  const std::string name(info(op.code).name);
  const auto memory = [&](int buffer) {
    return buffer == ir::kSharedMemory ? std::string("shared") : function.buffers[buffer].name;
  };
  if (const auto* access = std::get_if<ir::Access>(&op.attribute)) {
    return {name, memory(access->buffer), bytes_moved(function, op)};
  }
  if (const auto* transfer = std::get_if<ir::Transfer>(&op.attribute)) {
    return {name, memory(transfer->buffer), transfer->bytes};
  }
  return {name, "", 0};
}

void count(const ir::Function& function, const ir::Block& block, Counts& counts) {
  for (const ir::Op& op : block.ops) {
    if (op.code != ir::Opcode::yield && op.code != ir::Opcode::constant) ++counts[classify(function, op)];
    for (const ir::Block& region : op.regions) count(function, region, counts);
  }
}

Explanation::Loop summarize(const ir::Function& function, const ir::Op& loop) {
  Explanation::Loop summary{.location = to_string(loop.location)};
  if (const int dim = loop.get<ir::Loop>().dim; dim >= 0) summary.dim = function.dimensions[dim].name;
  Counts counts;
  count(function, loop.regions.front(), counts);
  for (const auto& [key, number] : counts) {
    summary.counts.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), number});
  }
  return summary;
}

void add_innermost_loops(const ir::Function& function, const ir::Block& block,
                         std::vector<Explanation::Loop>& loops) {
  for (const ir::Op& op : block.ops) {
    const std::size_t before = loops.size();
    for (const ir::Block& region : op.regions) add_innermost_loops(function, region, loops);
    if (op.code == ir::Opcode::loop && loops.size() == before) loops.push_back(summarize(function, op));
  }
}

void add_registers(const Program& program, Explanation& explanation) {
  AssemblerReport report;
  if (const std::optional<std::string> ptxas = find_ptxas()) {
    report = parse_assembler_log(assemble(*ptxas, program.assembly, program.target).log);
    explanation.registers_source = "ptxas";
  } else {
    cuda::Context context;
    try {
      context = cuda::open_context();
    } catch (const Error& error) {
      explanation.registers_source =
          fmt::format("ptxas is neither on PATH nor in CUDA_HOME/bin, and {}", cuda::cause_of(error));
      return;
    }
    const cuda::Module loaded = load_module(context, program.thread, program.assembly);
    // Our kernels have local memory only for spills.
    report = {loaded.registers, loaded.local_bytes, parse_assembler_log(loaded.log).warnings};
    explanation.registers_source = "the driver";
  }
  explanation.registers = report.registers;
  explanation.spill_bytes = report.spill_bytes;
  explanation.warnings = std::move(report.warnings);
}

}  // namespace

Explanation explain(const Program& program) {
  const ir::Function& function = program.function();
  Explanation explanation{.kernel = function.name,
                          .target = program.target,
                          .schedule = program.schedule,
                          .notes = function.notes};
  add_innermost_loops(function, function.body, explanation.loops);
  if (program.target == kCpuTarget) {
    explanation.registers_source = "cpu runs whole tiles, with no threads of its own";
    return explanation;
  }
  explanation.threads = function.grid.threads();
  explanation.shared_bytes = function.grid.shared_bytes;
  explanation.workgroups = function.grid.workgroups.as_constant();
  explanation.cluster = function.grid.cluster;
  explanation.persistent = function.grid.persistent;
  add_registers(program, explanation);
  return explanation;
}

}  // namespace runtime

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

std::string loop_text(const Explanation::Loop& loop) {
  std::string text = fmt::format("\nloop{}{}{}{}\n", loop.dim.empty() ? "" : " over ", loop.dim,
                                 loop.location.empty() ? "" : " at ", loop.location);
  for (const Explanation::Count& count : loop.counts) {
    text += fmt::format("  {:>5} {}", count.count, count.operation);
    text += count.memory.empty() ? "\n" : fmt::format(" {}, {} bytes\n", count.memory, count.bytes);
  }
  return text;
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
  for (const std::string& warning : explanation.warnings) line("warning", warning);
  for (const std::string& note : explanation.notes) line("note", note);
  for (const Explanation::Loop& loop : explanation.loops) text += loop_text(loop);
  return text;
}

}  // namespace swell
