// Global accesses finish in order, and so do shared ones. So one has finished once no more are unfinished
// than were issued after it: its age. Where paths join, the lesser age counts.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "backend/direct/stages.h"

namespace swell::backend::direct {
namespace {

enum Counter : std::uint8_t { kGlobal, kShared };

/// The largest count of each counter. It asks for no wait.
constexpr std::array<int, 2> kNoWait = {63, 15};
/// After about this many cycles a load has arrived. Only the number of waits depends on it, never a result.
constexpr std::array<int, 2> kLatency = {512, 96};
constexpr int kCyclesPerPass = 4;

using Counts = std::array<int, 2>;

int key_of(const Operand& operand, int word) {
  return static_cast<int>(operand.file) * kFileRegisters + operand.first + word;
}

struct Load {
  int age = 0, cycles = 0;
  bool operator==(const Load&) const = default;
};

struct Queue {
  bool is_busy = false;
  /// By register.
  std::map<int, Load> loads;
  /// The ages of the direct copies, the latest first.
  std::vector<int> copies;

  bool operator==(const Queue&) const = default;
};

struct State {
  std::array<Queue, 2> queues;
  /// The registers of scalar loads, which finish in any order.
  std::set<int> scalars;

  bool operator==(const State&) const = default;
};

void join(State& into, const State& other) {
  into.scalars.insert(other.scalars.begin(), other.scalars.end());
  for (const Counter counter : {kGlobal, kShared}) {
    Queue& queue = into.queues[counter];
    const Queue& added = other.queues[counter];
    queue.is_busy = queue.is_busy || added.is_busy;
    for (const auto& [key, load] : added.loads) {
      Load& known = queue.loads.try_emplace(key, load).first->second;
      known = {std::min(known.age, load.age), std::min(known.cycles, load.cycles)};
    }
    queue.copies.resize(std::max(queue.copies.size(), added.copies.size()), kNoWait[counter]);
    for (std::size_t i = 0; i < added.copies.size(); ++i)
      queue.copies[i] = std::min(queue.copies[i], added.copies[i]);
  }
}

std::optional<Counter> counter_of(const Instruction& instruction) {
  if (instruction.unit == Unit::global_memory) return kGlobal;
  return instruction.unit == Unit::shared_memory ? std::optional(kShared) : std::nullopt;
}

Counts needs_of(const Instruction& instruction, const State& state) {
  Counts needs = kNoWait;
  const Queue& global = state.queues[kGlobal];
  if (instruction.unit == Unit::wait) {
    if (instruction.name == "wait_shared" && state.queues[kShared].is_busy) needs[kShared] = 0;
    if (instruction.name == "wait_global" && global.is_busy) needs[kGlobal] = 0;
    if (instruction.name == "wait_copies" && instruction.number < std::ssize(global.copies))
      needs[kGlobal] = global.copies[instruction.number];
  }
  for (const Operands* operands : {&instruction.results, &instruction.sources}) {
    for (const Operand& operand : *operands) {
      for (int word = 0; operand.is_register() && word < operand.count; ++word) {
        if (state.scalars.contains(key_of(operand, word))) needs[kShared] = 0;
        for (const Counter counter : {kGlobal, kShared}) {
          // A later load of the same kind overwrites an earlier one by itself.
          if (operands == &instruction.results && counter_of(instruction) == counter) continue;
          const auto load = state.queues[counter].loads.find(key_of(operand, word));
          if (load != state.queues[counter].loads.end())
            needs[counter] = std::min(needs[counter], load->second.age);
        }
      }
    }
  }
  return needs;
}

void wait(State& state, Counts& counts) {
  for (const Counter counter : {kGlobal, kShared}) {
    int& count = counts[counter];
    if (count == kNoWait[counter]) continue;
    Queue& queue = state.queues[counter];
    for (const auto& [key, load] : queue.loads) {
      if (load.cycles >= kLatency[counter]) count = std::min(count, load.age);
    }
    std::erase_if(queue.loads, [&](const auto& entry) { return entry.second.age >= count; });
    std::erase_if(queue.copies, [&](int age) { return age >= count; });
    queue.is_busy = queue.is_busy && count > 0;
  }
  if (counts[kShared] == 0) state.scalars.clear();
}

void issue(const Instruction& instruction, State& state) {
  const std::optional<Counter> own = counter_of(instruction);
  for (const Counter counter : {kGlobal, kShared}) {
    if (own != counter && instruction.passes == 0) continue;
    Queue& queue = state.queues[counter];
    const auto older = [&](int age) { return own ? std::min(age + 1, kNoWait[counter] - 1) : age; };
    for (auto& [key, load] : queue.loads)
      load = {older(load.age),
              std::min(load.cycles + kCyclesPerPass * instruction.passes, kLatency[counter])};
    std::ranges::transform(queue.copies, queue.copies.begin(), older);
    queue.is_busy = queue.is_busy || own;
  }
  if (instruction.is_direct_copy()) {
    std::vector<int>& copies = state.queues[kGlobal].copies;
    copies.insert(copies.begin(), 0);
    if (std::ssize(copies) > kNoWait[kGlobal]) copies.pop_back();
  }
  for (const Operand& result : instruction.results) {
    for (int word = 0; word < result.count; ++word) {
      if (own) state.queues[*own].loads[key_of(result, word)] = {};
      if (instruction.unit == Unit::scalar_memory) state.scalars.insert(key_of(result, word));
    }
  }
}

Instruction spelled(const Counts& counts) {
  std::string text;
  if (counts[kGlobal] != kNoWait[kGlobal]) text += fmt::format(" vmcnt({})", counts[kGlobal]);
  if (counts[kShared] != kNoWait[kShared]) text += fmt::format(" lgkmcnt({})", counts[kShared]);
  return make("s_waitcnt", {}, {}, text);
}

}  // namespace

void insert_waits(Code& code) {
  const std::vector<Block> blocks = blocks_of(code);
  std::vector<State> entries(blocks.size());
  std::vector<Counts> waits(code.instructions.size());
  // The earliest first, so that a loop settles before what follows it is looked at.
  std::set<int> stale;
  for (int i = 0; i < std::ssize(blocks); ++i) stale.insert(i);
  while (!stale.empty()) {
    const int number = stale.extract(stale.begin()).value();
    State state = entries[number];
    for (int i = blocks[number].begin; i < blocks[number].end; ++i) {
      waits[i] = needs_of(code.instructions[i], state);
      wait(state, waits[i]);
      issue(code.instructions[i], state);
    }
    for (const int next : blocks[number].successors) {
      const State before = entries[next];
      join(entries[next], state);
      if (entries[next] != before) stale.insert(next);
    }
  }
  Counts due = kNoWait;
  std::size_t i = 0;
  for (Instruction& instruction : std::exchange(code.instructions, {})) {
    for (const Counter counter : {kGlobal, kShared}) due[counter] = std::min(due[counter], waits[i][counter]);
    ++i;
    if (instruction.unit == Unit::wait) continue;
    if (due != kNoWait) {
      code.instructions.push_back(spelled(std::exchange(due, kNoWait)));
      code.instructions.back().location = instruction.location;
    }
    code.instructions.push_back(std::move(instruction));
  }
}

}  // namespace swell::backend::direct
