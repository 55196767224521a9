#pragma once

#include "random_schedule.h"

namespace swell::test {

/// A legal kernel that nobody would write: products, reductions, gathers, shared tensors and atomics inside
/// nested loops and branches. All its arithmetic is exact. `inputs` receives the arrays that the trial reads.
Trial random_kernel(Dice& dice, bool has_products, std::vector<Array>& inputs);

}  // namespace swell::test
