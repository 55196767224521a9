#include "sim/amd/emulator.h"

#include <algorithm>

#include "sim/amd/device_memory.h"
#include "sim/amd/dispatch.h"
#include "sim/amd/lds.h"
#include "sim/amd/timing.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::sim::amd {
namespace {

using State = Wave::State;

const Instruction* fetch(const Wave& wave) {
  const Instruction* following = wave.current + 1;
  if (wave.current != &wave.program.instructions.back() && following->address == wave.next_address)
    return following;
  const Instruction* target = wave.program.at(wave.next_address);
  if (target == nullptr) wave.fault("leads to {:#x}, where no instruction starts", wave.next_address);
  return target;
}

/// Runs until the wave ends, sleeps or reaches a barrier.
void run_wave(Wave& wave, std::int64_t instruction_limit) {
  for (wave.state = State::running; wave.state == State::running;) {
    const Instruction& instruction = *(wave.current = fetch(wave));
    if (++wave.executed > instruction_limit)
      wave.fault("comes after {} instructions; the kernel seems not to end", instruction_limit);
    wave.next_address = instruction.address + instruction.size_bytes;
    if (instruction.queue) ++wave.issued[static_cast<int>(*instruction.queue)];
    check_timing(wave);
    instruction.run(wave);
    record_timing(wave);
  }
}

void run_workgroup(std::span<Wave> waves, Lds& lds, std::int64_t instruction_limit) {
  const auto first_in = [&](State state) { return std::ranges::find(waves, state, &Wave::state); };
  while (true) {
    for (Wave& wave : waves) {
      if (wave.state == State::running || wave.state == State::asleep) run_wave(wave, instruction_limit);
    }
    if (first_in(State::asleep) != waves.end()) continue;
    const auto waiting = first_in(State::at_barrier), ended = first_in(State::ended);
    if (waiting == waves.end()) return;
    if (ended != waves.end()) {
      waiting->fault("is a barrier that not all waves reach: wave {} ended at {}", ended->index,
                     ended->program.describe(*ended->current));
    }
    lds.pass_barrier(waves);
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
  parallel_for(runs_all ? dispatch.workgroups() : std::ssize(launch.workgroups), [&](std::int64_t item) {
    Lds lds(dispatch.lds_bytes(), wave_count);
    std::vector<Wave> waves;
    waves.reserve(wave_count);
    for (int index = 0; index < wave_count; ++index) {
      dispatch.start(
          waves.emplace_back(program, memory, lds, runs_all ? item : launch.workgroups[item], index));
    }
    run_workgroup(waves, lds, launch.instruction_limit);
  });
}

}  // namespace swell::sim::amd
