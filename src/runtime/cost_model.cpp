#include "runtime/cost_model.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/walk.h"

namespace swell::runtime {
namespace {

using ir::Opcode;

// One processor of an H100, in a clock cycle. AMD's are near enough to rank schedules by.
constexpr double kProductBytesPerCycle = 4096, kCacheBytesPerCycle = 60, kThreadOperationsPerCycle = 96;
constexpr double kStepCycles = 60, kTileCycles = 2000, kJoinCycles = 2500;
// A stream's joins take as long as moving a tile's sums this many times.
constexpr double kStreamedMoves = 12;
// A loop that has no room for this many registers beside those that it carries will spill, and be that much
// slower.
constexpr double kSpareRegisters = 32, kSpillFactor = 10;
// For a loop whose length depends on the data.
constexpr double kUsualSteps = 8;

double processors_of(const Program& program) {
  return program.target == "sm_90a" ? 132 : program.target == "gfx950" ? 256 : 304;
}

/// What one workgroup does, or one step of it.
struct Work {
  double steps = 0, product_bytes = 0, fetched_bytes = 0, operations = 0;
  /// What one thread carries from step to step.
  double registers = 0;
};

double trips_of(const ir::Function& function, const ir::Op& loop, const Call& call) {
  const bool is_known = !index::mentions(loop.indices[1], [&](int symbol) {
    return std::ranges::find(function.parameters, symbol, &ir::Parameter::value) == function.parameters.end();
  });
  return is_known ? static_cast<double>(evaluate(function, call.launch, loop.indices[1])) : kUsualSteps;
}

/// The most steps that any operation of tile IR runs.
double steps_in(const ir::Function& function, const ir::Block& block, const Call& call) {
  double most = 1;
  for (const ir::Op& op : block.ops) {
    for (const ir::Block& region : op.regions)
      most = std::max(most, (op.code == Opcode::loop ? trips_of(function, op, call) : 1) *
                                steps_in(function, region, call));
  }
  return most;
}

/// The step of thread IR with the most operations, and the copies of the one with the most bytes, which may
/// be a producer's.
void add_step(const ir::Function& function, const ir::Block& body, double steps, Work& work) {
  const double threads = function.grid.waves * function.grid.lanes;
  double bytes = 0, operations = 0;
  // A branch among copies has all of them in its first arm.
  std::set<const ir::Op*> shortened;
  ir::walk(body, [&](const ir::Op& op) {
    if (shortened.contains(&op)) return;
    if (op.code == Opcode::branch && ir::contains(op.regions.front(), Opcode::tensor_load))
      ir::walk(op.regions.back(), [&](const ir::Op& inner) { shortened.insert(&inner); });
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (const auto* transfer = std::get_if<ir::Transfer>(&op.attribute))
      bytes += static_cast<double>(transfer->bytes);
    if (access != nullptr && access->buffer != ir::kSharedMemory) {
      const ir::Type& type = function.type(op.results.empty() ? op.operands.front() : op.result());
      bytes += threads *
               (op.code == Opcode::direct_load ? access->lane_bytes : byte_size(type.element) * type.width);
    }
    const bool is_free = op.code == Opcode::bitcast || op.code == Opcode::pack ||
                         op.code == Opcode::extract || op.code == Opcode::pin;
    operations += is_free ? 0 : threads;
  });
  double carried = 0;
  for (const ir::ValueId value : body.arguments)
    carried += byte_size(function.type(value).element) * function.type(value).width / 4.0;
  work.registers = std::max(work.registers, carried);
  work.fetched_bytes = std::max(work.fetched_bytes, bytes / steps);
  work.operations = std::max(work.operations, operations / steps);
}

Work work_of(const Program& program, const Call& call) {
  const ir::Function &tile = program.tile, &thread = program.thread;
  Work work{.steps = steps_in(tile, tile.body, call)};
  int element_bytes = 2;
  ir::walk(program.distributed.body, [&](const ir::Op& op) {
    if (op.code == Opcode::mma)
      element_bytes = byte_size(program.distributed.type(op.operands.front()).element);
  });
  ir::walk(tile.body, [&](const ir::Op& op) {
    if (op.code != Opcode::mma) return;
    const std::int64_t products =
        tile.type(op.result()).elements() * tile.dimensions[op.get<ir::Product>().dim].tile;
    work.product_bytes += static_cast<double>(products * element_bytes);
  });
  ir::walk(thread.body, [&](const ir::Op& op) {
    const auto* loop = std::get_if<ir::Loop>(&op.attribute);
    if (loop != nullptr && loop->dim >= 0 && !loop->is_tail)
      add_step(thread, op.regions.front(), loop->steps, work);
  });
  return work;
}

}  // namespace

double estimate_cycles(const Program& program, const Call& call) {
  if (program.target == kCpuTarget) return 0;
  double tiles = 1;
  for (const ir::Dimension& dimension : program.tile.dimensions) {
    if (dimension.on_grid)
      tiles *= static_cast<double>(
          evaluate(program.tile, call.launch, index::ceil_div(dimension.size, dimension.tile)));
  }
  const Work work = work_of(program, call);
  const double products = work.product_bytes / kProductBytesPerCycle,
               fetching = work.fetched_bytes / kCacheBytesPerCycle,
               computing = work.operations / kThreadOperationsPerCycle;
  const double step =
      std::max({products, fetching, computing}) + (products + fetching + computing) / 20 + kStepCycles;
  const double processors = processors_of(program),
               parts = std::max(1.0, std::floor(static_cast<double>(call.workgroups) / tiles));
  const bool streams = program.schedule.find("split_stream") != std::string::npos;
  const bool fills = program.schedule.find("split_fill") != std::string::npos;
  const double whole_rounds = std::ceil(tiles / processors) - 1;
  const double last_parts = std::min(parts, std::floor(processors / (tiles - whole_rounds * processors)));
  const double rounds = streams ? std::max(tiles / processors, 1 / parts)
                        : fills ? whole_rounds + 1 / last_parts
                                : std::ceil(tiles * parts / processors) / parts;
  const ir::Grid& grid = program.thread.grid;
  const double sum_bytes = 4 * work.registers * grid.waves * grid.lanes;
  const double joining = kJoinCycles + (streams ? kStreamedMoves : (fills ? last_parts : parts) + 1) *
                                           sum_bytes / kCacheBytesPerCycle;
  // On AMD's chips a kernel that spills does not compile. Producers keep 40 registers each.
  const double room =
      std::min(255.0, (65536.0 / grid.lanes - 40 * grid.producer_waves) / (grid.waves * grid.teams));
  const bool spills = program.target == "sm_90a" && work.registers + kSpareRegisters > room;
  return rounds * work.steps * step * (spills ? kSpillFactor : 1) + std::ceil(rounds) * kTileCycles +
         (streams || parts > 1 ? joining : 0);
}

}  // namespace swell::runtime
