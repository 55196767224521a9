#include "runtime/explain.h"

#include <algorithm>
#include <tuple>

#include "runtime/ptxas.h"
#include "runtime/steady_loop.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::runtime {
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

/// The loops of a balanced dimension's lengths mostly have the same counts.
void drop_repeats(std::vector<Explanation::Loop>& loops) {
  const auto key = [](const Explanation::Count& each) {
    return std::tie(each.operation, each.memory, each.bytes, each.count);
  };
  const auto are_alike = [&](const Explanation::Loop& a, const Explanation::Loop& b) {
    return a.location == b.location && std::ranges::equal(a.counts, b.counts, {}, key, key);
  };
  loops.erase(std::unique(loops.begin(), loops.end(), are_alike), loops.end());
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

/// CDNA 3 and 4, as LLVM's AMDGPUBaseInfo has them: a processor has 4 SIMDs, each with room for 8 waves and
/// 512 registers a lane, which it hands out in eights.
int amd_occupancy(const std::string& chip, const amdgpu::KernelInfo& kernel, int waves) {
  constexpr std::int64_t kSimds = 4, kWavesPerSimd = 8, kRegisters = 512, kRegisterStep = 8;
  const std::int64_t lds_bytes = target::find_target(chip).shared_bytes;
  const std::int64_t per_simd =
      std::min(kWavesPerSimd, kRegisters / round_up(std::max(kernel.vgprs, 1), kRegisterStep));
  return static_cast<int>(
      std::min(kSimds * per_simd / waves, lds_bytes / std::max<std::int64_t>(kernel.lds_bytes, 1)));
}

void add_code_object(const Program& program, Explanation& explanation) {
  const amdgpu::KernelInfo& kernel = program.code_object->kernel();
  const ir::Grid& grid = program.thread.grid;
  explanation.shared_bytes = kernel.lds_bytes;
  explanation.registers = kernel.vgprs;
  explanation.accumulator_registers = kernel.agprs;
  explanation.scalar_registers = kernel.sgprs;
  explanation.spill_bytes = std::max<int>(kernel.scratch_bytes, 4 * kernel.spilled_vgprs);
  explanation.registers_source = "the code object";
  explanation.occupancy = amd_occupancy(program.target, kernel, grid.all_waves());
  if (kernel.spilled_sgprs > 0) {
    explanation.warnings.push_back(
        fmt::format("{} scalar registers are kept in lanes of vector ones", kernel.spilled_sgprs));
  }
  if (const std::vector<std::string> loop = steady_loop(*program.code_object); !loop.empty()) {
    explanation.steady_loop = count_instructions(loop, steps_of_steady_loop(program.thread));
  }
}

}  // namespace

Explanation explain(const Program& program) {
  const ir::Function& function = program.function();
  Explanation explanation{.kernel = function.name,
                          .target = program.target,
                          .schedule = program.schedule,
                          .notes = function.notes};
  add_innermost_loops(function, function.body, explanation.loops);
  if (function.balance) drop_repeats(explanation.loops);
  if (program.target == kCpuTarget) {
    explanation.registers_source = "cpu runs whole tiles, with no threads of its own";
    return explanation;
  }
  explanation.threads = function.grid.threads();
  explanation.shared_bytes = function.grid.shared_bytes;
  explanation.workgroups = function.grid.workgroups.as_constant();
  explanation.cluster = function.grid.cluster;
  explanation.persistent = function.grid.persistent;
  (program.code_object ? add_code_object : add_registers)(program, explanation);
  return explanation;
}

}  // namespace swell::runtime
