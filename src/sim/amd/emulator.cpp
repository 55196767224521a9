#include "sim/amd/emulator.h"

#include <algorithm>
#include <atomic>

#include "sim/amd/device_memory.h"
#include "sim/amd/dispatch.h"
#include "sim/amd/lds.h"
#include "sim/amd/timing.h"
#include "support/interrupts.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::sim::amd {
namespace {

using State = Wave::State;

/// When the workgroups of a launch give up.
struct Limits {
  std::int64_t instructions;
  /// Once one has faulted, those that wait for its signal would spin until the limit.
  std::atomic<bool> any_fault = false;
};

struct Abandoned {};

/// Short workgroups always finish, so that which fault is reported does not depend on timing.
constexpr std::int64_t kInstructionsBetweenLooks = 1 << 16;
constexpr std::int64_t kInstructionsBetweenPolls = 256;

const Instruction* fetch(const Wave& wave) {
  const Instruction* following = wave.current + 1;
  if (wave.current != &wave.program.instructions.back() && following->address == wave.next_address)
    return following;
  const Instruction* target = wave.program.at(wave.next_address);
  if (target == nullptr) wave.fault("leads to {:#x}, where no instruction starts", wave.next_address);
  return target;
}

/// Runs until the wave ends, sleeps or reaches a barrier.
void run_wave(Wave& wave, const Limits& limits) {
  for (wave.state = State::running; wave.state == State::running;) {
    const Instruction& instruction = *(wave.current = fetch(wave));
    if (++wave.executed > limits.instructions)
      wave.fault(
          "comes after {} instructions; the kernel seems not to end; check its loops, or raise "
          "SWELL_SIMULATOR_STEPS",
          limits.instructions);
    if (wave.executed % kInstructionsBetweenPolls == 0) heed_interrupts();
    if (wave.executed % kInstructionsBetweenLooks == 0 && limits.any_fault) throw Abandoned{};
    wave.next_address = instruction.address + instruction.size_bytes;
    if (instruction.queue) ++wave.issued[static_cast<int>(*instruction.queue)];
    check_timing(wave);
    instruction.run(wave);
    record_timing(wave);
  }
}

void run_workgroup(std::span<Wave> waves, Lds& lds, GlobalOrder& order, const Limits& limits) {
  const auto first_in = [&](State state) { return std::ranges::find(waves, state, &Wave::state); };
  while (true) {
    for (Wave& wave : waves) {
      if (wave.state == State::running || wave.state == State::asleep) run_wave(wave, limits);
    }
    if (first_in(State::asleep) != waves.end()) continue;
    const auto waiting = first_in(State::at_barrier), ended = first_in(State::ended);
    if (waiting == waves.end()) return;
    if (ended != waves.end()) {
      waiting->fault("is a barrier that not all waves reach: wave {} ended at {}", ended->index,
                     ended->program.describe(*ended->current));
    }
    lds.pass_barrier(waves);
    order.pass_barrier(waves);
    for (Wave& wave : waves) wave.state = State::running;
  }
}

}  // namespace

void emulate(const amdgpu::CodeObject& object, const Launch& launch) {
  const Program program(object, launch);
  const Dispatch dispatch(object, program, launch);
  DeviceMemory memory(dispatch.reachable_memory(), dispatch.code_base());
  const int wave_count = ceil_div(dispatch.threads(), kLanes);
  const bool runs_all = launch.workgroups.empty();
  Limits limits{launch.instruction_limit};
  parallel_for(runs_all ? dispatch.workgroups() : std::ssize(launch.workgroups), [&](std::int64_t item) {
    Lds lds(dispatch.lds_bytes(), wave_count);
    GlobalOrder order(wave_count);
    std::vector<Wave> waves;
    waves.reserve(wave_count);
    for (int index = 0; index < wave_count; ++index) {
      dispatch.start(
          waves.emplace_back(program, memory, lds, order, runs_all ? item : launch.workgroups[item], index));
    }
    try {
      run_workgroup(waves, lds, order, limits);
    } catch (const Abandoned&) {
      return;
    } catch (const Error&) {
      limits.any_fault = true;
      throw;
    }
  });
}

}  // namespace swell::sim::amd
