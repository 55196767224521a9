// The device `sim:sm_90a`: one cluster at a time on each core. Each wave runs until it must wait.
#include <algorithm>

#include "sim/launch.h"
#include "sim/sm90/operations.h"
#include "support/threads.h"

namespace swell::sim {
namespace sm90 {
namespace {

using ir::Opcode;

struct Handler {
  enum class Lanes : std::uint8_t {
    /// Each lane that is on does it for itself.
    each,
    /// The whole wave does it together, or none of it does.
    all,
  };

  Opcode code;
  void (*execute)(const Step&);
  Lanes lanes;
};

using enum Handler::Lanes;

constexpr auto kHandlers = std::to_array<Handler>({
    {Opcode::bitcast, regroup, all},
    {Opcode::pack, pack, all},
    {Opcode::extract, extract, all},
    {Opcode::load, access, each},
    {Opcode::store, access, each},
    {Opcode::atomic_add, access, each},
    {Opcode::hardware, hardware, all},
    {Opcode::shuffle, shuffle, all},
    {Opcode::elect, elect, all},
    {Opcode::warp_sync, warp_sync, all},
    {Opcode::barrier, barrier, all},
    {Opcode::cluster_barrier, cluster_barrier, all},
    {Opcode::proxy_fence, proxy_fence, each},
    {Opcode::set_registers, set_registers, all},
    {Opcode::mbarrier_init, mbarrier_init, each},
    {Opcode::mbarrier_expect, mbarrier_expect, each},
    {Opcode::mbarrier_arrive, mbarrier_arrive, each},
    {Opcode::mbarrier_wait, mbarrier_wait, each},
    {Opcode::bulk_load, bulk_load, each},
    {Opcode::tensor_load, tensor_load, each},
    {Opcode::tensor_store, tensor_store, each},
    {Opcode::store_commit, store_commit, each},
    {Opcode::store_wait, store_wait, each},
    {Opcode::store_matrix, store_matrix, all},
    {Opcode::pin, pin, all},
    {Opcode::wgmma_fence, wgmma_fence, all},
    {Opcode::wgmma, wgmma, all},
    {Opcode::wgmma_commit, wgmma_commit, all},
    {Opcode::wait_products, wait_products, all},
});

LaneMask enabled_lanes(const Wave& wave) {
  if (wave.op->guards.empty() && wave.op->mask == ir::kNoValue) return kAllLanes;
  const Value on = wave.interpreter.enabled({{kLaneDim, kLanes}});
  LaneMask lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (!on || on->bits(on->size() == 1 ? 0 : lane) != 0) lanes |= only_lane(lane);
  }
  return lanes;
}

void execute(Cluster& cluster, Workgroup& workgroup, Wave& wave) {
  const auto* handler = std::ranges::find(kHandlers, wave.op->code, &Handler::code);
  if (handler == kHandlers.end()) internal_error(fmt::format("sm_90a has no {}", sim::describe(*wave.op)));
  const Step step{cluster, workgroup, wave, *wave.op, enabled_lanes(wave)};
  if (step.on == 0 && step.op.results.empty()) return;
  if (handler->lanes == all && step.on != kAllLanes) {
    step.fault("needs every lane of the wave, and only {:#010x} are on", step.on);
  }
  handler->execute(step);
}

/// Whether the wave got any further.
bool advance(Cluster& cluster, Workgroup& workgroup, Wave& wave) {
  if (wave.state == Wave::State::at_mbarrier) {
    wave.state = Wave::State::ready;
    execute(cluster, workgroup, wave);
  }
  if (wave.state != Wave::State::ready) return false;
  while (wave.state == Wave::State::ready) {
    wave.op = wave.interpreter.next();
    if (wave.op == nullptr) {
      exit_wave(cluster, wave);
    } else {
      execute(cluster, workgroup, wave);
    }
  }
  const auto has_exited = [](const Wave& other) { return other.state == Wave::State::exited; };
  if (std::ranges::all_of(workgroup.waves, has_exited)) exit_workgroup(workgroup);
  return true;
}

std::string describe_wait(const Cluster& cluster, const Workgroup& workgroup, const Wave& wave) {
  if (wave.state == Wave::State::exited) return "exited";
  const std::string where = "waiting in the " + sim::describe(*wave.op);
  if (wave.state == Wave::State::at_mbarrier) {
    return fmt::format("{} for the mbarrier at shared address {}, {}", where, wave.awaited_address,
                       describe(workgroup.mbarriers.at(wave.awaited_address)));
  }
  const Rendezvous& rendezvous = wave.op->code == Opcode::barrier
                                     ? workgroup.barriers.at(static_cast<int>(wave.awaited_address))
                                     : cluster.barrier;
  return fmt::format("{}, which {} of {} waves have reached", where, rendezvous.waiting.size(),
                     rendezvous.expected);
}

[[noreturn]] void report_deadlock(const Cluster& cluster) {
  Location location;
  std::string lines;
  for (const Workgroup& workgroup : cluster.workgroups) {
    std::map<std::string, std::string> waves_by_wait;
    for (const Wave& wave : workgroup.waves) {
      if (location.line == 0 && wave.op != nullptr) location = wave.op->location;
      std::string& waves = waves_by_wait[describe_wait(cluster, workgroup, wave)];
      waves += fmt::format("{}{}", waves.empty() ? "" : ", ", wave.number);
    }
    for (const auto& [wait, waves] : waves_by_wait) {
      lines += fmt::format("\n  wave {} of workgroup {}: {}", waves, workgroup.number, wait);
    }
  }
  fault_at(location, "deadlock: no wave can go on{}", lines);
}

void add_workgroup(Cluster& cluster, std::int64_t number) {
  const ir::Grid& grid = cluster.program.function.grid;
  Workgroup workgroup{number, SharedMemory(grid.shared_bytes),
                      Shadow(grid.shared_bytes, Shadow::Scope::cluster)};
  for (int wave = 0; wave < grid.all_waves(); ++wave) {
    workgroup.waves.push_back({wave, Interpreter(cluster.program, name_of_wave(number, wave)),
                               WaveOrder(cluster.components, kLanes)});
    cluster.components += WaveOrder::kComponentsPerLane * kLanes;
    workgroup.waves.back().products.component = cluster.components++;
  }
  cluster.workgroups.push_back(std::move(workgroup));
}

void run(Cluster& cluster) {
  while (!std::ranges::all_of(cluster.workgroups, &Workgroup::exited)) {
    bool progress = false;
    for (Workgroup& workgroup : cluster.workgroups) {
      for (Wave& wave : workgroup.waves) progress = advance(cluster, workgroup, wave) || progress;
    }
    if (!progress) report_deadlock(cluster);
  }
}

}  // namespace
}  // namespace sm90

void run_threads(const ir::Function& function, const Launch& launch, std::int64_t workgroups) {
  const ir::Grid& grid = function.grid;
  ensure(function.level == ir::Level::thread && grid.lanes == sm90::kLanes && grid.threads() > 0,
         "`sim:sm_90a` was given something other than its thread IR");
  ensure(grid.cluster > 0 && workgroups % grid.cluster == 0, "a grid is not made of whole clusters");
  const Program program(function, launch);
  GlobalMemory global(program);
  parallel_for(workgroups / grid.cluster, [&](std::int64_t number) {
    sm90::Cluster cluster{program, global, workgroups};
    for (int rank = 0; rank < grid.cluster; ++rank)
      sm90::add_workgroup(cluster, number * grid.cluster + rank);
    sm90::run(cluster);
  });
}

}  // namespace swell::sim
