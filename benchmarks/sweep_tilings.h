#pragma once

#include <vector>

#include "sweep_trial.h"

namespace swell::sweep {

/// Every tiling that is worth a trial for a kind of product, with its traits if it has been fitted.
std::vector<kernels::Tiling> all_tilings(kernels::Products products);

/// Gives a tiling its traits. False if it is not among the fitted ones.
bool add_traits(kernels::Products products, kernels::Tiling& tiling);

}  // namespace swell::sweep
