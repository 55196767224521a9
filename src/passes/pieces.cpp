#include "passes/pieces.h"

#include <algorithm>

namespace swell::passes {

int piece_number(const ir::Function& function, const Piece& piece) {
  std::int64_t number = 0;
  for (int dim = 0; dim < std::ssize(function.dimensions); ++dim) {
    number = number * function.dimensions[dim].pieces + (piece.contains(dim) ? piece.at(dim) : 0);
  }
  return static_cast<int>(number);
}

Place place_of(const ir::Function& function, const lang::Directives& schedule, Work::Kind kind,
               const std::string& tensor, int piece) {
  const auto& phases = schedule.phases.value;
  for (int phase = 0; phase < std::ssize(phases); ++phase) {
    for (const Work& work : phases[phase]) {
      Piece named;
      for (const auto& [dim, number] : work.piece) {
        named[static_cast<int>(std::ranges::find(function.dimensions, dim.name(), &ir::Dimension::name) -
                               function.dimensions.begin())] = number;
      }
      if (work.kind == kind && work.tensor == tensor && piece_number(function, named) == piece)
        return {phase, work.ahead};
    }
  }
  return {kind == Work::Kind::multiply && !phases.empty() ? static_cast<int>(phases.size()) - 1 : 0};
}

}  // namespace swell::passes
