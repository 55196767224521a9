#include "common/kernels.h"
#include "random_schedule.h"

namespace swell::test {
namespace {

using Piece = std::vector<DimValue>;

/// Copies and reads mostly come before the products, so that many orders can be made right.
void add_phases(Dice& dice, Schedule& schedule, const std::map<std::string, Staging>& staged, bool halves_m,
                bool halves_k) {
  std::vector<std::vector<Work>> phases(2 + dice.below(3));
  const auto pieces = [](const Dim& dim, bool halves) {
    return halves ? std::vector<Piece>{{{dim, 0}}, {{dim, 1}}} : std::vector<Piece>{{}};
  };
  const int first_product = dice.below(phases.size());
  const auto early = [&]() -> auto& {
    return phases[dice.below(dice.one_in(12) ? phases.size() : first_product + 1)];
  };
  const auto any = [&]() -> auto& { return phases[dice.below(phases.size())]; };
  const std::vector<Piece> products = halves_k ? pieces(K, true) : pieces(M, halves_m);
  for (const Piece& piece : products)
    (&piece == &products.front() ? phases[first_product] : phases.back()).push_back(Work::multiply(piece));
  for (const auto& [name, staging] : staged) {
    const bool is_ahead = staging.into == Memory::shared && staging.ahead > 0;
    for (const Piece& piece : pieces(M, halves_m && (name == "a" || name == "x"))) {
      if (is_ahead) any().push_back(Work::copy(name, piece));
      if (is_ahead && staging.ahead > 1 && dice.one_in(2)) {
        any().push_back(Work::read(name, piece, 1));
      } else if (!halves_k) {
        early().push_back(Work::read(name, piece));
      } else {
        for (const Piece& half : pieces(K, true)) early().push_back(Work::read(name, half));
      }
    }
  }
  schedule.phases(phases).stagger(dice.one_in(2));
}

}  // namespace

Schedule random_amd_schedule(Dice& dice, const Trial& trial) {
  const int row_waves = dice.pick({1, 2, 2}), column_waves = dice.pick({1, 2, 2, 4});
  const bool halves_m = dice.one_in(2), halves_k = dice.one_in(3);
  Schedule schedule;
  schedule
      .tile({{M, 16 * row_waves * (halves_m ? 2 : 1)},
             {N, 16 * column_waves},
             {K, dice.pick({32, 64, 64, 128})}})
      .waves({{M, row_waves}, {N, column_waves}, {K, dice.one_in(8) ? 2 : 1}});
  if (halves_m) schedule.divide(M, 2);
  if (halves_k) schedule.cut(K, 2);
  std::map<std::string, Staging> staged;
  for (const auto& [name, tensor] : trial.inputs) {
    if (dice.one_in(6)) continue;
    const int ahead = dice.below(4);
    staged[name] = {dice.one_in(4) ? Memory::registers : Memory::shared, ahead, Role::all,
                    dice.one_in(4) ? ahead + dice.below(3) : 0};
    schedule.stage({name}, staged[name]);
  }
  if (!dice.one_in(3)) add_phases(dice, schedule, staged, halves_m, halves_k);
  add_random_split(dice, schedule, trial, false);
  if (dice.one_in(3)) schedule.unroll(K, dice.pick({2, 3}));
  if (dice.one_in(3)) schedule.persistent();
  if (dice.one_in(4)) schedule.interleave({dice.pick({1, 2, 4}), dice.pick({1, 2}), 1});
  if (dice.one_in(3)) schedule.interleave();
  return schedule.prioritize_products(dice.one_in(3))
      .drain(dice.one_in(2))
      .spread_over_dies(dice.one_in(2))
      .linearize(!dice.one_in(8));
}

}  // namespace swell::test
