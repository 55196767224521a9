#include "backend/direct/evict.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <span>

namespace swell::backend::direct {
namespace {

constexpr int kLanes = 64;
/// How often a loop is taken to run.
constexpr double kTrips = 16;
/// Nothing is gained by moving a value that lives for less time.
constexpr int kShortestLife = 16;

/// Whether the instruction could take the operand from the accumulator file.
bool reaches(const Instruction& instruction, const Operand& operand) {
  if (operand.file != File::vector || instruction.unit != Unit::copy) return operand.either_file;
  const Operand& source = instruction.sources[0];
  return instruction.results[0].is_per_lane() &&
         (source.is_per_lane() || (source.is_constant() && is_inline(source.bits)));
}

void add_pressure(std::vector<int>& pressure, const std::vector<Lifetime>& words, int change) {
  for (const Lifetime& word : words) {
    for (const Interval& interval : word) {
      for (int time = interval.begin; time < interval.end; ++time) pressure[time] += change;
    }
  }
}

struct Candidate {
  int id = 0;
  /// The moves that it would cost, and the time for which it would free registers.
  double moves = 0, gain = 0;
  /// Products write it in a loop that would need no move.
  bool is_sum = false;
};

/// The cheapest first.
std::vector<Candidate> candidates_of(const Code& code, const Lifetimes& lifetimes, File file) {
  std::vector<Candidate> candidates(code.registers.size());
  const std::vector<int> depths = loop_depths(code);
  std::vector<int> product_depths(code.registers.size()), move_depths(code.registers.size(), -1);
  for (std::size_t i = 0; i < code.instructions.size(); ++i) {
    const Instruction& instruction = code.instructions[i];
    for (const Operands* operands : {&instruction.results, &instruction.sources}) {
      for (const Operand& operand : *operands) {
        if (!operand.is_virtual() || reaches(instruction, operand)) continue;
        candidates[operand.id].moves += operand.count * std::pow(kTrips, depths[i]);
        move_depths[operand.id] = std::max(move_depths[operand.id], depths[i]);
      }
    }
    if (instruction.unit == Unit::matrix) {
      int& depth = product_depths[instruction.results[0].id];
      depth = std::max(depth, depths[i]);
    }
  }
  for (int id = 0; id < std::ssize(candidates); ++id) {
    candidates[id].id = id;
    candidates[id].is_sum = product_depths[id] > std::max(0, move_depths[id]);
    for (const Lifetime& word : lifetimes[id]) {
      for (const Interval& interval : word) candidates[id].gain += interval.end - interval.begin;
    }
  }
  std::erase_if(candidates, [&](const Candidate& each) {
    const Register& own = code.registers[each.id];
    return own.file != file || own.fixed >= 0 || own.stays || each.gain < kShortestLife * own.words;
  });
  std::ranges::stable_sort(
      candidates, {}, [](const Candidate& each) { return std::pair(!each.is_sum, each.moves / each.gain); });
  return candidates;
}

/// For each register, whether it goes.
std::vector<bool> choose_victims(const Code& code, const Lifetimes& lifetimes, File file, int limit) {
  std::vector<int> pressure = pressure_of(code, lifetimes, file),
                   held = pressure_of(code, lifetimes, File::accumulator);
  std::vector<bool> victims(code.registers.size());
  const auto exceeds = [&](int id, const std::vector<int>& counts, int most) {
    return std::ranges::any_of(lifetimes[id], [&](const Lifetime& word) {
      return std::ranges::any_of(word, [&](const Interval& interval) {
        return *std::max_element(counts.begin() + interval.begin, counts.begin() + interval.end) > most;
      });
    });
  };
  for (const Candidate& each : candidates_of(code, lifetimes, file)) {
    if (!each.is_sum && !exceeds(each.id, pressure, limit)) continue;
    if (file == File::vector && exceeds(each.id, held, kFileRegisters - code.registers[each.id].words))
      continue;
    victims[each.id] = true;
    add_pressure(pressure, lifetimes[each.id], -1);
    if (file == File::vector) add_pressure(held, lifetimes[each.id], 1);
  }
  return victims;
}

/// Appends what moves a victim's words to a stand-in, or with `saves` back from it.
using Move = std::function<void(const Operand& victim, const Operand& stand_in, bool saves)>;

/// Gives the number of words that the victims have.
int rewrite(Code& code, const std::vector<bool>& victims, const Move& move) {
  for (Instruction& instruction : std::exchange(code.instructions, {})) {
    const Instruction original = instruction;
    const std::size_t start = code.instructions.size();
    std::map<std::tuple<int, int, int>, Operand> stand_ins;
    std::vector<std::pair<Operand, Operand>> written;
    for (Operands* operands : {&instruction.sources, &instruction.results}) {
      for (Operand& operand : *operands) {
        if (!operand.is_virtual() || !victims[operand.id]) continue;
        if (reaches(original, operand)) {
          operand.file = File::accumulator;
          continue;
        }
        const Operand victim{operand.file, operand.id, operand.first, operand.count};
        const auto [entry, is_new] = stand_ins.try_emplace({operand.id, operand.first, operand.count});
        if (is_new) {
          entry->second = code.add_register(operand.file, operand.count);
          code.registers.back().stays = true;
        }
        if (operands == &instruction.results) written.emplace_back(victim, entry->second);
        if (operands == &instruction.sources && is_new) move(victim, entry->second, false);
        operand.id = entry->second.id;
        operand.first = 0;
      }
    }
    code.instructions.push_back(std::move(instruction));
    for (const auto& [victim, stand_in] : written) move(victim, stand_in, true);
    for (Instruction& added : std::span(code.instructions).subspan(start)) added.location = original.location;
  }
  int words = 0;
  for (std::size_t id = 0; id < victims.size(); ++id) words += victims[id] ? code.registers[id].words : 0;
  return words;
}

}  // namespace

std::vector<int> pressure_of(const Code& code, const Lifetimes& lifetimes, File file) {
  std::vector<int> changes(2 * code.instructions.size() + 1);
  for (std::size_t id = 0; id < lifetimes.size(); ++id) {
    if (code.registers[id].file != file) continue;
    for (const Lifetime& word : lifetimes[id]) {
      for (const Interval& interval : word) {
        ++changes[interval.begin];
        --changes[interval.end];
      }
    }
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

int evict_vectors(Code& code, const Lifetimes& lifetimes, int limit) {
  const std::vector<bool> victims = choose_victims(code, lifetimes, File::vector, limit);
  for (std::size_t id = 0; id < victims.size(); ++id) {
    if (victims[id]) code.registers[id].file = File::accumulator;
  }
  return rewrite(code, victims, [&](Operand victim, const Operand& stand_in, bool saves) {
    victim.file = File::accumulator;
    code.instructions.push_back(make("copy", {saves ? victim : stand_in}, {saves ? stand_in : victim}));
  });
}

int evict_scalars(Code& code, const Lifetimes& lifetimes, int limit) {
  const std::vector<bool> victims = choose_victims(code, lifetimes, File::scalar, limit);
  std::map<std::pair<int, int>, int> places;
  Operands holders;
  const int words = rewrite(code, victims, [&](const Operand& victim, const Operand& stand_in, bool saves) {
    for (int i = 0; i < victim.count; ++i) {
      const int place = places.try_emplace({victim.id, victim.first + i}, places.size()).first->second;
      if (place / kLanes == std::ssize(holders)) {
        holders.push_back(code.add_register(File::vector));
        code.registers.back().stays = true;
      }
      const Operand holder = holders[place / kLanes], lane = constant(place % kLanes);
      code.instructions.push_back(
          saves ? make("v_writelane_b32", {holder}, {stand_in.slice(i), lane, hidden(holder)})
                : make("v_readlane_b32", {stand_in.slice(i)}, {holder, lane}));
    }
  });
  Operands& at_entry = code.instructions.front().results;
  at_entry.insert(at_entry.end(), holders.begin(), holders.end());
  return words;
}

}  // namespace swell::backend::direct
