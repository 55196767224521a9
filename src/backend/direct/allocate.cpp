#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "backend/direct/evict.h"
#include "backend/direct/stages.h"

namespace swell::backend::direct {
namespace {

/// Stand-ins and alignment need room too, so each round of eviction leaves this many more registers free.
constexpr int kMargin = 6, kMaxRounds = 8;

/// The lowest registers that are free, for the widest tuples first. Fills in `places` and gives the number of
/// registers used, or nothing if more than `limit` would be.
std::optional<int> place_file(const Code& code, const Lifetimes& lifetimes, File file, int limit,
                              std::vector<int>& places) {
  std::vector<std::tuple<bool, int, int, int>> order;
  for (int id = 0; id < std::ssize(lifetimes); ++id) {
    std::optional<int> begin;
    for (const Lifetime& word : lifetimes[id]) {
      if (!word.empty()) begin = std::min(word.front().begin, begin.value_or(word.front().begin));
    }
    const Register& own = code.registers[id];
    if (own.file == file && begin) order.emplace_back(own.fixed < 0, -own.words, *begin, id);
  }
  std::ranges::sort(order);
  std::vector<Lifetime> taken(limit);
  int used = 0;
  for (const auto& entry : order) {
    const int id = std::get<3>(entry);
    const Register& own = code.registers[id];
    const auto is_free = [&](int first) {
      for (int word = 0; word < own.words; ++word) {
        if (meet(lifetimes[id][word], taken[first + word])) return false;
      }
      return true;
    };
    int first = std::max(own.fixed, 0);
    while (first + own.words <= limit && !is_free(first)) first += own.alignment();
    if (first + own.words > limit) return std::nullopt;
    for (int word = 0; word < own.words; ++word) unite(taken[first + word], lifetimes[id][word]);
    places[id] = first;
    used = std::max(used, first + own.words);
  }
  return used;
}

const char* kind_of(const Instruction& maker) {
  switch (maker.unit) {
    case Unit::matrix: return "sums";
    case Unit::shared_memory: return "reads of shared memory";
    case Unit::global_memory: return "reads of global memory";
    default: return "other values";
  }
}

/// What is live where the most is, by the kind of instruction and the line that it comes from.
std::string describe_overflow(const Code& code, const Lifetimes& lifetimes, bool scalars, int limit) {
  std::vector<int> pressure = pressure_of(code, lifetimes, scalars ? File::scalar : File::vector);
  if (!scalars)
    std::ranges::transform(pressure, pressure_of(code, lifetimes, File::accumulator), pressure.begin(),
                           std::plus());
  const auto time = static_cast<int>(std::ranges::max_element(pressure) - pressure.begin());
  std::vector<const Instruction*> makers(code.registers.size());
  for (const Instruction& instruction : code.instructions) {
    for (const Operand& result : instruction.results) {
      if (result.is_virtual() && (makers[result.id] == nullptr || makers[result.id]->unit < Unit::matrix))
        makers[result.id] = &instruction;
    }
  }
  std::map<std::string, int> counts;
  for (std::size_t id = 0; id < makers.size(); ++id) {
    if (makers[id] == nullptr || (code.registers[id].file == File::scalar) != scalars) continue;
    const bool has_line = makers[id]->unit >= Unit::matrix && makers[id]->location.line != 0;
    const std::string what =
        kind_of(*makers[id]) + (has_line ? " from " + to_string(makers[id]->location) : "");
    for (const Lifetime& word : lifetimes[id]) {
      if (meet(word, {{time, time + 1}})) ++counts[what];
    }
  }
  std::vector<std::pair<std::string, int>> largest(counts.begin(), counts.end());
  std::ranges::stable_sort(largest, std::greater(), &std::pair<std::string, int>::second);
  std::string text = fmt::format("{} {} registers, of {}, are live at once{}:", pressure[time],
                                 scalars ? "scalar" : "vector", limit,
                                 pressure[time] <= limit ? ", and their tuples leave gaps" : "");
  for (const auto& [what, count] : largest) text += fmt::format(" {} for {},", count, what);
  text.pop_back();
  return text;
}

void put_in_places(Code& code, const std::vector<int>& places) {
  for (Instruction& instruction : code.instructions) {
    for (Operands* operands : {&instruction.results, &instruction.sources}) {
      for (Operand& operand : *operands) {
        if (operand.is_virtual()) operand.first += places[std::exchange(operand.id, kPhysical)];
      }
    }
  }
  code.registers.clear();
}

}  // namespace

Usage allocate(Code& code, int budget) {
  Usage usage;
  std::vector<int> places;
  Lifetimes lifetimes = lifetimes_of(code);
  // Says whether the file fits, after as many rounds of `evict` as it takes.
  const auto fit = [&](File file, int limit, int& used, const auto& evict) {
    for (int round = 1;; ++round) {
      places.resize(code.registers.size());
      const bool may_fit = std::ranges::max(pressure_of(code, lifetimes, file)) <= limit;
      if (const std::optional<int> count =
              may_fit ? place_file(code, lifetimes, file, limit, places) : std::nullopt) {
        used = *count;
        return true;
      }
      if (round > kMaxRounds) return false;
      if (evict(limit - round * kMargin) > 0) lifetimes = lifetimes_of(code);
    }
  };
  const auto park = [&](int limit) {
    const int words = evict_scalars(code, lifetimes, limit);
    usage.parked_scalars += words;
    return words;
  };
  const auto hold = [&](int limit) {
    return budget > kFileRegisters ? evict_vectors(code, lifetimes, limit) : 0;
  };
  const auto keep = [](int) { return 0; };
  // Evicting vectors only puts instructions between the scalars' own, so those keep their places.
  if (!fit(File::scalar, kScalarRegisters, usage.scalars, park)) {
    usage.overflow = describe_overflow(code, lifetimes, true, kScalarRegisters);
  } else if (!fit(File::vector, std::min(budget, kFileRegisters), usage.vectors, hold) ||
             !fit(File::accumulator, kFileRegisters, usage.accumulators, keep)) {
    usage.overflow = describe_overflow(code, lifetimes, false, budget);
  } else {
    put_in_places(code, places);
  }
  return usage;
}

}  // namespace swell::backend::direct
