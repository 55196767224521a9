#include "schedule.h"

namespace swell::test {
namespace {

using Piece = std::vector<DimValue>;

/// All pieces along these dimensions.
std::vector<Piece> pieces_along(const std::string& dims, const PieceCounts& counts) {
  std::vector<Piece> pieces = {{}};
  for (const auto& [letter, count] : counts) {
    if (dims.find(letter) == std::string::npos) continue;
    std::vector<Piece> finer;
    for (const Piece& piece : pieces) {
      for (int i = 0; i < count; ++i) finer.emplace_back(piece).push_back({Dim({letter}), i});
    }
    pieces = finer;
  }
  return pieces;
}

}  // namespace

std::vector<std::vector<Work>> random_phases(Dice& dice, const Outline& outline,
                                             const std::map<std::string, Staging>& staged,
                                             const PieceCounts& pieces) {
  const Dice::Part part(dice, "phases");
  std::vector<std::vector<Work>> phases(2 + dice.below(3));
  const int first_product = dice.below(phases.size());
  int phase = first_product;
  for (const Piece& piece : pieces_along(pieces.contains('K') && dice.one_in(2) ? "K" : "MNK", pieces)) {
    phases[phase].push_back(Work::multiply(piece));
    phase += dice.below(phases.size() - phase);
  }
  const auto any = [&]() -> auto& { return phases[dice.below(phases.size())]; };
  const auto early = [&]() -> auto& {
    return dice.one_in(20) ? any() : phases[dice.below(first_product + 1)];
  };
  for (const auto& [name, staging] : staged) {
    const Dice::Part tensor_part(dice, name);
    const auto tensor = outline.tensors.find(name);
    if (tensor == outline.tensors.end() || !tensor->second.dims.ends_with('K')) continue;
    const std::string rows = tensor->second.dims.substr(0, tensor->second.dims.size() - 1);
    const bool is_ahead = staging.into == Memory::shared && staging.ahead > 0;
    for (const Piece& piece : pieces_along(rows, pieces)) {
      if (is_ahead) any().push_back(Work::copy(name, piece));
      if (is_ahead && staging.ahead > 1 && dice.one_in(2)) {
        any().push_back(Work::read(name, piece, 1));
        continue;
      }
      for (Piece cut : pieces_along("K", pieces)) {
        cut.insert(cut.end(), piece.begin(), piece.end());
        early().push_back(Work::read(name, cut));
      }
    }
  }
  return phases;
}

}  // namespace swell::test
