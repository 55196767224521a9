// The wait states are those of LLVM's GCNHazardRecognizer.cpp for gfx942 and gfx950.

#include "sim/amd/timing.h"

#include <span>

namespace swell::sim::amd {
namespace {

using Role = Use::Role;

/// No rule asks for more.
constexpr int kLongestHazard = 20;

/// Two instructions that meet in a register, and the later one's use of it.
struct Pair {
  const Instruction &first, &second;
  const Use& use;
  const Chip& chip;

  bool from(Unit unit) const { return first.unit == unit; }
  bool to(Unit unit) const { return second.unit == unit; }
  bool vector_to_vector() const { return from(Unit::vector) && to(Unit::vector); }
  bool in_vector_register() const { return use.first >= kFirstVector; }
  bool in_exec() const { return use.first == kExec; }
  /// The wait states for a matrix result, if `applies`.
  int matrix(bool applies, int beyond_passes) const {
    return from(Unit::matrix) && applies ? first.traits.passes + beyond_passes + chip.extra_matrix_wait_states
                                         : 0;
  }
};

struct Rule {
  const char* reason;
  int (*wait_states)(const Pair&);
};

constexpr int when(bool applies, int wait_states) { return applies ? wait_states : 0; }

constexpr auto kReadAfterWrite = std::to_array<Rule>({
    {"a matrix result",
     [](const Pair& p) { return p.matrix(!p.to(Unit::matrix) || p.use.role != Role::accumulator, 3); }},
    {"a matrix result that partly overlaps the next accumulator",
     [](const Pair& p) {
       const Use& result = p.first.writes.front();
       return p.matrix(result.first != p.use.first || result.count != p.use.count, 1);
     }},
    {"a vector result that a matrix instruction reads",
     [](const Pair& p) { return when(p.from(Unit::vector) && p.to(Unit::matrix), p.in_exec() ? 4 : 2); }},
    {"a vector result that DPP reads",
     [](const Pair& p) { return when(p.vector_to_vector() && p.second.traits.dpp, p.in_exec() ? 5 : 2); }},
    {"a vector result that a lane swap reads",
     [](const Pair& p) {
       return when(p.vector_to_vector() && p.second.traits.swaps_lanes, p.in_exec() ? 4 : 2);
     }},
    {"a vector result that an access to one lane reads",
     [](const Pair& p) {
       return when(p.vector_to_vector() && p.second.traits.names_lane,
                   p.in_exec() || p.use.role == Role::lane_select ? 4 : 1);
     }},
    {"a vector write of a scalar register that a memory instruction reads",
     [](const Pair& p) {
       return when(p.from(Unit::vector) && p.to(Unit::vector_memory) && !p.in_vector_register(), 5);
     }},
    {"a vector write of a scalar register",
     [](const Pair& p) {
       return when(p.vector_to_vector() && !p.in_vector_register() && !p.in_exec(),
                   p.use.role == Role::scale_flag ? 4 : 2);
     }},
    {"a transcendental's result",
     [](const Pair& p) {
       return when(p.vector_to_vector() && p.first.traits.transcendental && !p.second.traits.transcendental,
                   1);
     }},
    {"a write to part of a register",
     [](const Pair& p) { return when(p.vector_to_vector() && p.first.traits.selects_destination, 1); }},
    {"a dot product's result",
     [](const Pair& p) {
       const bool accumulates = p.first.name == p.second.name && p.use.role == Role::accumulator;
       return when(p.first.traits.dot && !p.to(Unit::matrix) && !accumulates, 3);
     }},
    {"a write of M0 before a direct copy",
     [](const Pair& p) {
       const bool in_the_guides = !p.second.name.starts_with("buffer_");
       return when(p.from(Unit::scalar) && p.use.role == Role::copy_base &&
                       (in_the_guides || p.chip.as_strict_as_llvm),
                   1);
     }},
});

constexpr auto kWriteAfterWrite = std::to_array<Rule>({
    {"overwriting a matrix result", [](const Pair& p) { return p.matrix(!p.to(Unit::matrix), 3); }},
    {"overwriting a register that was written in part",
     [](const Pair& p) {
       return when(p.vector_to_vector() && p.in_vector_register() && p.first.traits.selects_destination, 1);
     }},
    {"overwriting a dot product's result",
     [](const Pair& p) {
       return when(p.first.traits.dot && !p.to(Unit::matrix) && p.first.name != p.second.name, 3);
     }},
});

constexpr auto kWriteAfterRead = std::to_array<Rule>({
    {"overwriting a matrix instruction's accumulator",
     [](const Pair& p) {
       return when(p.from(Unit::matrix) && !p.to(Unit::matrix), p.first.traits.passes - 1);
     }},
    // LLVM 22 asks for none after a store whose scalar offset is a register. Hardware needs one.
    {"overwriting the data of a wide store",
     [](const Pair& p) {
       return when(p.from(Unit::vector_memory) && (p.to(Unit::vector) || p.to(Unit::matrix)),
                   p.first.traits.has_scalar_offset ? 1 : 2);
     }},
});

void check_rules(const Wave& wave, std::span<const Rule> rules, const Instruction* first, std::int64_t time,
                 const Use& use, int number) {
  const std::int64_t passed = wave.clock - time;
  if (first == nullptr || passed >= kLongestHazard) return;
  for (const Rule& rule : rules) {
    const int needed = rule.wait_states({*first, *wave.current, use, wave.program.chip});
    if (passed >= needed) continue;
    wave.fault("uses {} only {} wait states after {}, but {} needs {}; put `s_nop {}` between them",
               register_name(number), passed, wave.program.describe(*first), rule.reason, needed,
               needed - passed - 1);
  }
}

void check_arrival(const Wave& wave, int number, bool writes) {
  const History& history = wave.history[number];
  if (history.ticket == 0) return;
  const Queue queue = *history.writer->queue;
  if (history.ticket <= wave.finished[static_cast<int>(queue)]) return;
  if (writes && wave.current->queue == queue && queue != Queue::scalar_memory) return;
  wave.fault("{} {} before a wait covers its load, {}; it needs `{}`", writes ? "overwrites" : "reads",
             register_name(number), wave.program.describe(*history.writer),
             covering_wait(wave, queue, history.ticket));
}

/// Whether hardware goes on reading these registers after the instruction has issued.
bool is_slow(const Instruction& instruction, const Use& use) {
  return (use.role == Role::accumulator && instruction.unit == Unit::matrix) ||
         (use.role == Role::store_data && use.count > 2);
}

}  // namespace

void check_timing(const Wave& wave) {
  for (const Use& use : wave.current->reads) {
    for (int number = use.first; number < use.first + use.count; ++number) {
      const History& history = wave.history[number];
      check_arrival(wave, number, false);
      check_rules(wave, kReadAfterWrite, history.writer, history.written_at, use, number);
    }
  }
  for (const Use& use : wave.current->writes) {
    for (int number = use.first; number < use.first + use.count; ++number) {
      const History& history = wave.history[number];
      check_arrival(wave, number, true);
      check_rules(wave, kWriteAfterWrite, history.writer, history.written_at, use, number);
      check_rules(wave, kWriteAfterRead, history.slow_reader, history.read_at, use, number);
    }
  }
}

void record_timing(Wave& wave) {
  const Instruction& instruction = *wave.current;
  wave.clock += instruction.traits.wait_states;
  for (const Use& use : instruction.reads) {
    if (!is_slow(instruction, use)) continue;
    for (History& history : std::span(wave.history).subspan(use.first, use.count)) {
      history.slow_reader = &instruction;
      history.read_at = wave.clock;
    }
  }
  for (const Use& use : instruction.writes) {
    for (History& history : std::span(wave.history).subspan(use.first, use.count)) {
      history.writer = &instruction;
      history.written_at = wave.clock;
      history.ticket = instruction.queue ? wave.issued[static_cast<int>(*instruction.queue)] : 0;
    }
  }
}

std::string covering_wait(const Wave& wave, Queue queue, std::int64_t ticket) {
  // The current instruction has its ticket already, but the wait would come before it.
  const std::int64_t later =
      wave.issued[static_cast<int>(queue)] - ticket - (wave.current->queue == queue ? 1 : 0);
  return fmt::format("s_waitcnt {}({})", queue == Queue::vector_memory ? "vmcnt" : "lgkmcnt",
                     queue == Queue::scalar_memory ? 0 : later);
}

}  // namespace swell::sim::amd
