#pragma once

#include <cstdint>

#include "swell/swell.h"

namespace swell::examples {

/// y[M, N] = silu(x * w1^T + bias) * (x * w3^T): the first half of a gated feed-forward layer.
/// x, bias and y are bf16; w1 and w3 are [N, K] matrices stored as `weights`.
Kernel gated_kernel(const Packing& weights);

/// A schedule for the H100 that is fast for about `tokens` rows of x.
Schedule gated_schedule(std::int64_t tokens);

/// A schedule for gfx950 and gfx942, best with shuffled weights and scales.
Schedule gated_schedule_gfx();

}  // namespace swell::examples
