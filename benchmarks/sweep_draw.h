#pragma once

#include <random>
#include <vector>

#include "sweep_trial.h"

namespace swell::sweep {

/// Large products run at the power limit, and would slow small ones that were timed between them.
enum class Sizes { small, usual, large };

/// Trials for a few batch sizes of one random kind of product, N and K, batch by batch from the largest. They
/// are gemm's own schedule, and plans that the present fit likes or nearly likes. Neighbouring batches share
/// most plans, which saves compiles.
std::vector<std::vector<Trial>> draw_trials(std::mt19937& dice, Sizes sizes);

}  // namespace swell::sweep
