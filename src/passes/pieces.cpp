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

Piece piece_of(const ir::Function& function, int number) {
  Piece piece;
  for (auto dim = static_cast<int>(function.dimensions.size()); dim-- > 0;) {
    piece[dim] = number % function.dimensions[dim].pieces;
    number /= static_cast<int>(function.dimensions[dim].pieces);
  }
  return piece;
}

Place place_of(const ir::Function& function, const lang::Directives& schedule, Work::Kind kind,
               const std::string& tensor, int piece, int cut) {
  std::map<std::string, std::int64_t> numbers;
  for (const auto& [dim, number] : piece_of(function, piece)) {
    const std::string& name = function.dimensions[dim].name;
    if (schedule.divide.contains(name)) numbers[name] = number;
  }
  const auto matches = [&](const DimValue& named) {
    const auto divided = numbers.find(named.dim.name());
    return divided != numbers.end() ? divided->second == named.value : cut < 0 || cut == named.value;
  };
  const auto& phases = schedule.phases.value;
  for (int phase = 0; phase < std::ssize(phases); ++phase) {
    for (const Work& work : phases[phase]) {
      if (work.kind == kind && work.tensor == tensor && std::ranges::all_of(work.piece, matches))
        return {phase, work.ahead};
    }
  }
  return {kind == Work::Kind::multiply && !phases.empty() ? static_cast<int>(phases.size()) - 1 : 0};
}

}  // namespace swell::passes
