#include "backend/direct/liveness.h"

#include <algorithm>
#include <map>

#include "backend/direct/stages.h"
#include "support/error.h"

namespace swell::backend::direct {
namespace {

/// The words of all virtual registers, numbered through.
class Words {
 public:
  explicit Words(const Code& code) {
    for (const Register& each : code.registers) starts_.push_back(starts_.back() + each.words);
  }

  int count() const { return starts_.back(); }
  int start(int id) const { return starts_[id]; }

  template <class Visit>
  void for_each(const Operands& operands, Visit visit) const {
    for (const Operand& operand : operands) {
      for (int i = 0; operand.is_virtual() && i < operand.count; ++i)
        visit(starts_[operand.id] + operand.first + i);
    }
  }

 private:
  std::vector<int> starts_ = {0};
};

/// Follows a block backwards from the words that are live after it, to those that are live before it.
/// `found` gets each word's intervals, the latest first. `ends` is all zeros, before and after.
template <class Found>
std::vector<int> follow(const Code& code, const Words& words, const Block& block, std::vector<int> live,
                        std::vector<int>& ends, Found found) {
  for (const int word : live) ends[word] = 2 * block.end;
  for (int i = block.end; i-- > block.begin;) {
    const Instruction& instruction = code.instructions[i];
    // Products and loads read their sources for longer, so their results must lie elsewhere.
    const bool writes_early = instruction.unit == Unit::matrix || instruction.is_memory();
    words.for_each(instruction.results, [&](int word) {
      found(word,
            Interval{writes_early ? 2 * i : 2 * i + 1, std::max(std::exchange(ends[word], 0), 2 * i + 2)});
    });
    words.for_each(instruction.sources, [&](int word) {
      if (ends[word] != 0) return;
      ends[word] = 2 * i + 1;
      live.push_back(word);
    });
  }
  std::erase_if(live, [&](int word) {
    if (ends[word] == 0) return true;
    found(word, Interval{2 * block.begin, std::exchange(ends[word], 0)});
    return false;
  });
  return live;
}

}  // namespace

Lifetimes lifetimes_of(const Code& code) {
  const Words words(code);
  const std::vector<Block> blocks = blocks_of(code);
  std::vector<std::vector<int>> live_in(blocks.size());
  std::vector<int> ends(words.count());
  std::vector<Lifetime> flat(words.count());
  const auto record = [&](int word, const Interval& interval) {
    Lifetime& lifetime = flat[word];
    if (lifetime.empty() || lifetime.back().begin > interval.end) lifetime.push_back(interval);
    lifetime.back().begin = interval.begin;
  };
  for (bool grew = true; std::exchange(grew, false);) {
    for (Lifetime& lifetime : flat) lifetime.clear();
    for (std::size_t i = blocks.size(); i-- > 0;) {
      std::vector<int> live;
      for (const int next : blocks[i].successors)
        live.insert(live.end(), live_in[next].begin(), live_in[next].end());
      live = follow(code, words, blocks[i], std::move(live), ends, record);
      grew = grew || live.size() != live_in[i].size();
      live_in[i] = std::move(live);
    }
  }
  ensure(live_in.front().empty(), "an instruction reads a register that nothing wrote");
  Lifetimes lifetimes(code.registers.size());
  for (int id = 0; id < std::ssize(lifetimes); ++id) {
    for (int word = words.start(id); word < words.start(id + 1); ++word) {
      std::ranges::reverse(flat[word]);
      lifetimes[id].push_back(std::move(flat[word]));
    }
  }
  return lifetimes;
}

bool meet(const Lifetime& a, const Lifetime& b) {
  if (a.size() > b.size()) return meet(b, a);
  return std::ranges::any_of(a, [&](const Interval& interval) {
    const auto later = std::ranges::upper_bound(b, interval.begin, {}, &Interval::end);
    return later != b.end() && later->begin < interval.end;
  });
}

void unite(Lifetime& into, const Lifetime& other) {
  for (const Interval& interval : other)
    into.insert(std::ranges::upper_bound(into, interval.begin, {}, &Interval::begin), interval);
}

void remove_unused(Code& code) {
  std::vector<int> readers(code.registers.size());
  const auto count = [&](const Instruction& instruction, int change) {
    for (const Operand& source : instruction.sources) {
      if (source.is_virtual()) readers[source.id] += change;
    }
  };
  for (const Instruction& instruction : code.instructions) count(instruction, 1);
  std::vector<Instruction> kept;
  bool needs_scc = false;
  for (auto each = code.instructions.rbegin(); each != code.instructions.rend(); ++each) {
    const bool is_pure =
        each->unit == Unit::copy || (each->unit >= Unit::scalar && each->unit <= Unit::vector);
    const bool is_read = std::ranges::any_of(each->results, [&](const Operand& result) {
      return result.is_virtual() ? readers[result.id] > 0 : result != kScc || needs_scc;
    });
    if (is_pure && !is_read) {
      count(*each, -1);
      continue;
    }
    needs_scc = std::ranges::count(each->sources, kScc) > 0 ||
                (needs_scc && std::ranges::count(each->results, kScc) == 0);
    kept.push_back(std::move(*each));
  }
  code.instructions.assign(std::move_iterator(kept.rbegin()), std::move_iterator(kept.rend()));
}

}  // namespace swell::backend::direct
