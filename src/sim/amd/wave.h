#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "sim/amd/program.h"
#include "sim/order.h"
#include "support/error.h"

namespace swell::sim::amd {

class DeviceMemory;
class GlobalOrder;
class Lds;

constexpr std::uint64_t low_bits(int count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }
constexpr std::uint64_t field(std::uint64_t bits, int first, int count) {
  return bits >> first & low_bits(count);
}
constexpr std::int64_t sign_extend(std::uint64_t bits, int count) {
  return static_cast<std::int64_t>(bits << (64 - count)) >> (64 - count);
}

/// Up to 64 bits, and which of them are poison: nothing wrote them, so the hardware's could be anything.
struct Value {
  std::uint64_t bits = 0, poison = 0;
};

/// Where poison came from: the instruction that first read it, and what that read.
struct Origin {
  const Instruction* reader = nullptr;
  const char* what = nullptr;
};

/// One lane of a register. A scalar register uses lane 0 alone.
struct Word {
  std::uint32_t bits = 0, poison = ~0U;
};
using Register = std::array<Word, kLanes>;

/// What the checks remember of a register.
struct History {
  const Instruction *writer = nullptr, *slow_reader = nullptr;
  /// By the wave's clock, just after each of the two.
  std::int64_t written_at = 0, read_at = 0;
  /// If the writer is a load, its number in its queue.
  std::int64_t ticket = 0;
  Origin origin;
};

/// For each queue, a count of its operations.
using Tickets = std::array<std::int64_t, kQueues>;

/// The state of one wave.
struct Wave {
  enum class State : std::uint8_t { running, asleep, at_barrier, ended };

  Wave(const Program& code, DeviceMemory& device, Lds& shared, GlobalOrder& global_order,
       std::int64_t workgroup_number, int number);

  const Program& program;
  DeviceMemory& memory;
  Lds& lds;
  GlobalOrder& order;
  std::int64_t workgroup;
  int index;

  State state = State::running;
  const Instruction* current = nullptr;
  std::uint64_t next_address = 0;
  Value scc = {0, 1};
  /// The MODE register.
  std::uint32_t mode = 0;
  /// Each lane's scratch memory, one after another, a byte to an entry.
  std::vector<Word> scratch;

  /// Wait states so far.
  std::int64_t clock = 0;
  /// Instructions so far.
  std::int64_t executed = 0;
  Tickets issued{}, finished{};
  std::array<History, kRegisters> history{};
  /// Of the poison that was read last. Poison that is written inherits it.
  Origin origin;

  Word& word(int number, int lane) {
    if (number < kFirstVector) return scalars_[number];
    return vectors_[number - (number < kFirstAccumulator ? kFirstVector : kFirstAccumulator - program.vgprs)]
                   [lane];
  }
  LaneMask exec() const { return scalars_[kExec].bits | LaneMask{scalars_[kExec + 1].bits} << 32; }

  Word get_word(int number, int lane) {
    const Word value = word(number, lane);
    if (value.poison != 0) blame(number);
    return value;
  }
  void set_word(int number, int lane, Word value) {
    word(number, lane) = value;
    if (value.poison != 0) history[number].origin = origin;
  }

  /// An operand of one or two registers, or an integer.
  Value get(const Operand& operand, int lane = 0) {
    if (!operand.is_register()) return {static_cast<std::uint64_t>(operand.integer)};
    const Word low = get_word(operand.first, lane);
    const Word high = operand.count > 1 ? get_word(operand.first + 1, lane) : Word{0, 0};
    return {low.bits | std::uint64_t{high.bits} << 32, low.poison | std::uint64_t{high.poison} << 32};
  }
  void set(const Operand& operand, int lane, Value value);

  /// The bits of `value`. Poison among them is a fault; `use` says what they were needed for.
  std::uint64_t known(Value value, const char* use) const {
    if (value.poison != 0) report_poison(use);
    return value.bits;
  }

  /// Reports what the current instruction does wrong. The message goes on from its name.
  template <class... Args>
  [[noreturn]] void fault(fmt::format_string<const Args&...> format, const Args&... args) const {
    report(fmt::vformat(format, fmt::make_format_args(args...)));
  }
  /// Refuses the current instruction, for something that the emulator does not model.
  [[noreturn]] void refuse(const std::string& what) const;

 private:
  void blame(int number);
  [[noreturn]] void report(const std::string& problem) const;
  [[noreturn]] void report_poison(const char* use) const;

  std::array<Word, kFirstVector> scalars_{};
  std::vector<Register> vectors_;
};

/// Sets MODE. A rounding other than to nearest is refused.
void set_mode(Wave& wave, std::uint32_t mode);

}  // namespace swell::sim::amd
