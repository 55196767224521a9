#include <algorithm>

#include "backend/direct/stages.h"

namespace swell::backend::direct {
namespace {

/// The most products that an instruction is moved past.
constexpr int kReach = 8;

using Iterator = std::vector<Instruction>::iterator;

bool is_product(const Instruction& instruction) { return instruction.unit == Unit::matrix; }

/// The instructions between `place` and the product before it.
std::ptrdiff_t gap_before(Iterator begin, Iterator place) {
  const std::reverse_iterator last(place);
  return std::find_if(last, std::reverse_iterator(begin), is_product) - last;
}

void move_up(Iterator begin, Iterator end, Iterator moved) {
  // A direct copy needs a wait state after its M0, so any other gap is better for that.
  const bool must_leave = overlap(moved->results, {kM0});
  std::ptrdiff_t fewest =
      must_leave ? end - begin : gap_before(begin, std::find_if(moved, end, is_product)) - 1;
  Iterator best = moved;
  int passed = 0;
  for (Iterator place = moved; place != begin && passed < kReach && commute(*moved, place[-1]);) {
    --place;
    if (!is_product(*place)) continue;
    ++passed;
    if (const std::ptrdiff_t others = gap_before(begin, place); others < fewest) {
      fewest = others;
      best = place;
    }
  }
  std::rotate(best, moved, moved + 1);
}

}  // namespace

void spread(Code& code) {
  for (const Block& block : blocks_of(code)) {
    const auto begin = code.instructions.begin() + block.begin, end = code.instructions.begin() + block.end;
    for (auto each = std::find_if(begin, end, is_product); each != end; ++each) {
      if (each->unit == Unit::scalar && !overlap(each->results, {kScc, kExec})) move_up(begin, end, each);
    }
  }
}

}  // namespace swell::backend::direct
