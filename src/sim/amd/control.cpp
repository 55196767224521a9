// Branches, waits, barriers and the MODE register.

#include <algorithm>

#include "sim/amd/device_memory.h"
#include "support/text.h"

namespace swell::sim::amd {
namespace {

struct Branch {
  std::string_view name;
  /// The first of the two registers that it tests, or 0 for SCC.
  int tested;
  bool if_nonzero;
};

constexpr auto kBranches = std::to_array<Branch>({
    {"s_cbranch_scc0", 0, false},
    {"s_cbranch_scc1", 0, true},
    {"s_cbranch_vccz", kVcc, false},
    {"s_cbranch_vccnz", kVcc, true},
    {"s_cbranch_execz", kExec, false},
    {"s_cbranch_execnz", kExec, true},
});

struct Simple {
  std::string_view name;
  Wave::State next_state;
};

/// Priorities and caches change timing alone.
constexpr auto kSimple = std::to_array<Simple>({
    {"s_nop", Wave::State::running},
    {"v_nop", Wave::State::running},
    {"s_setprio", Wave::State::running},
    {"s_icache_inv", Wave::State::running},
    {"s_dcache_inv", Wave::State::running},
    {"s_dcache_wb", Wave::State::running},
    {"s_sleep", Wave::State::asleep},
    {"s_barrier", Wave::State::at_barrier},
    {"s_endpgm", Wave::State::ended},
});

std::int64_t jump_bytes(const Instruction& instruction) {
  return 4 * sign_extend(instruction.operand(0).integer, 16);
}

Action bind_branch(Instruction& instruction, const Branch& branch) {
  const Operand tested = branch.tested != 0 ? instruction.read(registers(branch.tested, 2)) : Operand();
  return [=, jump = jump_bytes(instruction)](Wave& wave) {
    const Value value = tested.is_register() ? wave.get(tested) : wave.scc;
    const bool nonzero = (value.bits & ~value.poison) != 0 || wave.known(value, "to decide a branch") != 0;
    if (nonzero == branch.if_nonzero) wave.next_address += jump;
  };
}

Action bind_wait(Instruction& instruction) {
  // A counter that is left out has its largest value. No more loads than that can be in flight, and LLVM
  // relies on it.
  constexpr int kMaxVm = 63, kMaxLgkm = 15;
  const std::int64_t vm = instruction.take_number("vmcnt", kMaxVm),
                     lgkm = instruction.take_number("lgkmcnt", kMaxLgkm);
  instruction.take("expcnt");
  return [=](Wave& wave) {
    const auto leave = [&](Queue queue, std::int64_t pending) {
      std::int64_t& finished = wave.finished[static_cast<int>(queue)];
      finished = std::max(finished, wave.issued[static_cast<int>(queue)] - pending);
    };
    leave(Queue::vector_memory, vm);
    if (lgkm < kMaxLgkm) leave(Queue::lds, lgkm);
    if (lgkm == 0) leave(Queue::scalar_memory, 0);
  };
}

Action bind_call(Instruction& instruction, bool saves, bool jumps) {
  const Operand saved = saves ? instruction.write(instruction.operand(0)) : Operand();
  const Operand target = jumps ? instruction.read(instruction.operand(saves ? 1 : 0)) : Operand();
  return [=](Wave& wave) {
    const std::uint64_t base = wave.memory.code_base(), after = base + wave.next_address;
    if (jumps) wave.next_address = wave.known(wave.get(target), "to decide a branch") - base;
    wave.set(saved, 0, {after});
  };
}

Action bind_set_mode(Instruction& instruction) {
  std::string_view text = instruction.operand(0).text;
  if (!consume(text, "hwreg(HW_REG_MODE")) throw Unsupported{"hardware registers other than MODE"};
  const std::vector<std::string> numbers = split(text.substr(0, text.size() - 1), ',');
  const int shift = numbers.size() == 3 ? parse_integer(numbers[1].substr(1)) : 0;
  const std::uint32_t mask = low_bits(numbers.size() == 3 ? parse_integer(numbers[2].substr(1)) : 32)
                             << shift;
  const Operand value = instruction.read(instruction.operand(1));
  if (value.kind == Operand::Kind::inline_real) throw Unsupported{"a float as a mode"};
  return [=](Wave& wave) {
    set_mode(wave, (wave.mode & ~mask) | (wave.known(wave.get(value), "as a mode") << shift & mask));
  };
}

}  // namespace

Action bind_control(Instruction& instruction, const Chip&) {
  const std::string& name = instruction.name;
  if (name == "s_nop") instruction.traits.wait_states = field(instruction.operand(0).integer, 0, 4) + 1;
  if (const auto* simple = std::ranges::find(kSimple, name, &Simple::name); simple != kSimple.end()) {
    return [simple](Wave& wave) { wave.state = simple->next_state; };
  }
  if (const auto* branch = std::ranges::find(kBranches, name, &Branch::name); branch != kBranches.end()) {
    return bind_branch(instruction, *branch);
  }
  if (name == "s_branch") return [jump = jump_bytes(instruction)](Wave& wave) { wave.next_address += jump; };
  if (name == "s_waitcnt") return bind_wait(instruction);
  if (name == "s_getpc_b64") return bind_call(instruction, true, false);
  if (name == "s_setpc_b64") return bind_call(instruction, false, true);
  if (name == "s_swappc_b64") return bind_call(instruction, true, true);
  if (name == "s_setreg_b32" || name == "s_setreg_imm32_b32") return bind_set_mode(instruction);
  if (name == "s_trap") return [](Wave& wave) { wave.fault("traps"); };
  return {};
}

}  // namespace swell::sim::amd
