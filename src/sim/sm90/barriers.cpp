// Where lanes, waves and workgroups meet, mbarriers apart.
#include <algorithm>

#include "sim/sm90/operations.h"

namespace swell::sim::sm90 {
namespace {

constexpr int kBarrierIds = 16;
constexpr std::uint64_t kFewestRegisters = 24, kMostRegisters = 256, kRegisterStep = 8;

void open_if_full(Rendezvous& rendezvous) {
  if (rendezvous.waiting.size() + rendezvous.passed.size() < rendezvous.expected) return;
  for (Wave* wave : rendezvous.waiting) {
    wave->order.acquire(kAllLanes, rendezvous.clock);
    wave->state = Wave::State::ready;
  }
  rendezvous = {};
}

std::size_t running_waves(const Cluster& cluster) {
  std::size_t count = 0;
  for (const Workgroup& workgroup : cluster.workgroups) {
    for (const Wave& wave : workgroup.waves) count += wave.state != Wave::State::exited ? 1 : 0;
  }
  return count;
}

void meet(const Step& step, Rendezvous& rendezvous, std::size_t expected) {
  if (!rendezvous.waiting.empty() && rendezvous.expected != expected) {
    step.fault("waits for {} waves, but the {} waits on the same barrier for {}", expected,
               sim::describe(*rendezvous.waiting.front()->op), rendezvous.expected);
  }
  rendezvous.expected = expected;
  rendezvous.waiting.push_back(&step.wave);
  step.wave.order.release(kAllLanes, rendezvous.clock);
  step.wave.state = Wave::State::at_barrier;
  open_if_full(rendezvous);
}

void pass_by(const Step& step, Rendezvous& rendezvous, std::size_t expected) {
  if (std::ranges::find(rendezvous.passed, step.wave.number) != rendezvous.passed.end())
    step.fault("arrives a second time before the barrier has opened");
  rendezvous.expected = expected;
  rendezvous.passed.push_back(step.wave.number);
  step.wave.order.release(kAllLanes, rendezvous.clock);
  open_if_full(rendezvous);
}

void check_warpgroups(const Workgroup& workgroup) {
  for (const auto& [warpgroup, operations] : workgroup.joint_operations) {
    for (int number = warpgroup * kWarpgroupWaves; number < (warpgroup + 1) * kWarpgroupWaves; ++number) {
      const std::size_t count =
          number < std::ssize(workgroup.waves) ? workgroup.waves[number].joint_count : 0;
      if (count == operations.size()) continue;
      const ir::Op& op = *operations[count].op;
      fault_at(op.location, "{} needs all four waves of a warpgroup, and {} does not run it",
               ir::info(op.code).name, name_of_wave(workgroup.number, number));
    }
  }
}

}  // namespace

void warp_sync(const Step& step) { step.wave.order.synchronize(); }

void proxy_fence(const Step& step) { step.wave.order.fence(step.on); }

void barrier(const Step& step) {
  const auto& barrier = step.op.get<ir::Barrier>();
  const int team = step.op.indices.empty() ? 0 : static_cast<int>(step.index(0).front()),
            id = barrier.id + team;
  if (id < 0 || id >= kBarrierIds) step.fault("has the id {}, and there are {}", id, kBarrierIds);
  if (barrier.turn == ir::Barrier::Turn::pass)
    return pass_by(step, step.workgroup.barriers[id], barrier.waves);
  if (barrier.turn == ir::Barrier::Turn::none && step.wave.number / barrier.waves != team)
    step.fault("is only for the first {} waves{}", barrier.waves, team == 0 ? "" : " of its team");
  step.wave.awaited_address = id;
  meet(step, step.workgroup.barriers[id], barrier.waves);
}

void cluster_barrier(const Step& step) { meet(step, step.cluster.barrier, running_waves(step.cluster)); }

void exit_wave(Cluster& cluster, Wave& wave) {
  wave.state = Wave::State::exited;
  cluster.barrier.expected = running_waves(cluster);
  open_if_full(cluster.barrier);
}

void set_registers(const Step& step) {
  const std::uint64_t count = step.op.get<ir::Bits>().value;
  if (count < kFewestRegisters || count > kMostRegisters || count % kRegisterStep != 0) {
    step.fault("asks for {}, which is not a multiple of {} from {} to {}", count, kRegisterStep,
               kFewestRegisters, kMostRegisters);
  }
  run_jointly(step);
}

void run_jointly(const Step& step, std::array<std::int64_t, 2> addresses) {
  std::vector<JointOperation>& operations =
      step.workgroup.joint_operations[step.wave.number / kWarpgroupWaves];
  const JointOperation own{&step.op, addresses};
  if (step.wave.joint_count == operations.size()) operations.push_back(own);
  const JointOperation& first = operations[step.wave.joint_count++];
  if (first.op != own.op)
    step.fault("runs where another wave of its warpgroup runs the {}", sim::describe(*first.op));
  if (first != own) {
    step.fault("has the addresses {} and {}, and in another wave of its warpgroup {} and {}", addresses[0],
               addresses[1], first.addresses[0], first.addresses[1]);
  }
}

void exit_workgroup(Workgroup& workgroup) {
  check_warpgroups(workgroup);
  Clock known;
  for (Wave& wave : workgroup.waves) wave.order.release(kAllLanes, known);
  for (const auto& [component, touch] : workgroup.obligations) {
    if (known.covers(touch.event)) continue;
    fault_at(touch.op->location, "workgroup {} may exit while the {} by {} is pending: nothing waits for it",
             workgroup.number, ir::info(touch.op->code).name, name_of_wave(touch.workgroup, touch.wave));
  }
  workgroup.exited = true;
}

}  // namespace swell::sim::sm90
