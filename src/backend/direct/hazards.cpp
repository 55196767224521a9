// The wait states between instructions that hardware does not keep by itself: the CDNA3 and CDNA4 ISA guides,
// "Manually Inserted Wait States" and "Dependency Resolution". The table covers what `select` can give, which
// has no DPP, no SDWA, no dot products and no vector write of EXEC.
#include <algorithm>
#include <map>

#include "backend/direct/stages.h"

namespace swell::backend::direct {
namespace {

/// The most that any rule asks for, and the most after anything but a product.
constexpr int kLongestHazard = 20, kLongestShortHazard = 5;
constexpr int kLongestNop = 8;
/// How far ahead an instruction is looked for that can stand in for a nop.
constexpr int kLookahead = 16;

bool is_vector(const Instruction& instruction) {
  return instruction.unit == Unit::vector || instruction.unit == Unit::matrix;
}

/// LLVM counts a direct copy among the vector instructions.
bool shares_vector_unit(const Instruction& instruction) {
  return is_vector(instruction) || instruction.is_direct_copy();
}

int after_product(const Instruction& first, const Instruction& second, bool is_gfx950) {
  const Operand& sum = first.results[0];
  const int latency = first.passes + (is_gfx950 ? 4 : 3);
  if (second.unit != Unit::matrix)
    return overlap(first.results, second.sources) || overlap(first.results, second.results) ? latency : 0;
  int needed = 0;
  for (std::size_t i = 0; i < second.sources.size(); ++i) {
    const Operand& source = second.sources[i];
    if (!overlap(sum, source)) continue;
    const bool is_same = source.first == sum.first && source.count == sum.count;
    needed = std::max(needed, i != 2 ? latency : is_same ? 0 : latency - 2);
  }
  return needed;
}

/// Of a result of vector arithmetic that `second` reads.
int after_vector(const Instruction& first, const Instruction& second, const Operand& result) {
  if (result.file == File::scalar) {
    if (second.unit == Unit::global_memory) return 5;
    return second.name == "v_div_fmas_f32" && overlap(result, kVcc) ? 4 : is_vector(second) ? 2 : 0;
  }
  if (second.unit == Unit::matrix || second.name.starts_with("v_permlane")) return 2;
  if (second.name.starts_with("v_read")) return 1;
  return first.transcendental && shares_vector_unit(second) && !second.transcendental ? 1 : 0;
}

int wait_states(const Instruction& first, const Instruction& second, bool is_gfx950) {
  int needed = 0;
  switch (first.unit) {
    // A product's addend is its result, or a constant, so overwriting that needs no rule of its own.
    case Unit::matrix: return after_product(first, second, is_gfx950);
    case Unit::vector:
      // LLVM takes a packed result for one that was written in part.
      if (first.name.starts_with("v_pk_") && shares_vector_unit(second) &&
          (overlap(first.results, second.sources) || overlap(first.results, second.results))) {
        needed = 1;
      }
      for (const Operand& result : first.results) {
        if (std::ranges::any_of(second.sources,
                                [&](const Operand& source) { return overlap(result, source); }))
          needed = std::max(needed, after_vector(first, second, result));
      }
      return needed;
    case Unit::scalar: return second.is_direct_copy() && overlap(first.results, {kM0}) ? 1 : 0;
    case Unit::global_memory:
      // A store reads more than two words of data late.
      for (const Operand& data : first.sources) {
        if (data.is_per_lane() && !data.hidden && data.count > 2 && is_vector(second) &&
            overlap({data}, second.results))
          needed = 2;
      }
      return needed;
    default: return 0;
  }
}

class Hazards {
 public:
  Hazards(Code& code, bool is_gfx950) : all_(code.instructions), is_gfx950_(is_gfx950), nops_(all_.size()) {
    for (int i = 0; i < std::ssize(all_); ++i) {
      if (all_[i].unit == Unit::branch) branches_.emplace(all_[i].number, i);
    }
  }

  void fill() {
    for (int i = 0; i < std::ssize(all_); ++i) {
      if (missing(all_[i], i) == 0) continue;
      for (int later = i + 1;
           later < std::min<int>(i + kLookahead, all_.size()) && all_[later].unit >= Unit::scalar; ++later) {
        if (!can_stand_in(later, i)) continue;
        std::rotate(all_.begin() + i, all_.begin() + later, all_.begin() + later + 1);
        break;
      }
      // Later choices are made as if the nops that are still needed were there.
      nops_[i] = missing(all_[i], i);
    }
    std::ranges::fill(nops_, 0);
  }

  void pad() {
    for (int i = 0; i < std::ssize(all_); ++i) nops_[i] = missing(all_[i], i);
    std::size_t i = 0;
    for (Instruction& instruction : std::exchange(all_, {})) {
      for (int left = nops_[i++]; left > 0; left -= kLongestNop)
        all_.push_back(make("s_nop", {}, {constant(std::min(left, kLongestNop) - 1)}));
      all_.push_back(std::move(instruction));
    }
  }

 private:
  bool can_stand_in(int later, int place) const {
    const Instruction& moved = all_[later];
    return (moved.unit == Unit::scalar || moved.unit == Unit::vector) &&
           std::all_of(all_.begin() + place, all_.begin() + later,
                       [&](const Instruction& each) { return commute(each, moved); }) &&
           missing(moved, place) == 0;
  }

  /// The wait states that `second` would lack at `place`, on the worst path.
  int missing(const Instruction& second, int place) const {
    if (second.unit < Unit::scalar_memory) return 0;
    return std::max(breaks_clause(second, place) ? 1 : 0, missing_after(second, place - 1, 0));
  }

  int missing_after(const Instruction& second, int i, int passed) const {
    int most = 0;
    for (; i >= 0 && passed < kLongestHazard; --i) {
      const Instruction& first = all_[i];
      if (first.is_label()) {
        for (auto [branch, end] = branches_.equal_range(first.number); branch != end; ++branch)
          most = std::max(most, missing_after(second, branch->second, passed));
        if (all_[i - 1].name == "s_branch") break;
      }
      if (first.unit == Unit::mark) continue;
      if (passed < kLongestShortHazard || first.unit == Unit::matrix)
        most = std::max(most, wait_states(first, second, is_gfx950_) - passed);
      passed += 1 + nops_[i];
    }
    return most;
  }

  /// With XNACK, which the code object allows, a page fault replays a whole run of loads. So no store may end
  /// such a run, and none of them may overwrite what another reads.
  bool breaks_clause(const Instruction& second, int place) const {
    if (second.unit != Unit::global_memory && second.unit != Unit::scalar_memory) return false;
    Operands written, read;
    const auto add = [&](const Instruction& member) {
      written.insert(written.end(), member.results.begin(), member.results.end());
      std::ranges::copy_if(member.sources, std::back_inserter(read),
                           [](const Operand& each) { return !each.hidden; });
    };
    for (int i = place - 1; i >= 0 && (all_[i].unit == second.unit || all_[i].is_label()); --i) {
      add(all_[i]);
      if (nops_[i] > 0) break;
    }
    if (written.empty()) return false;
    add(second);
    return second.name.find("load") == std::string::npos || second.is_direct_copy() || overlap(written, read);
  }

  std::vector<Instruction>& all_;
  bool is_gfx950_;
  /// Before each instruction.
  std::vector<int> nops_;
  /// By label.
  std::multimap<int, int> branches_;
};

}  // namespace

void cover_hazards(Code& code, bool is_gfx950) {
  Hazards hazards(code, is_gfx950);
  hazards.fill();
  hazards.pad();
}

}  // namespace swell::backend::direct
