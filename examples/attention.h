#pragma once

#include "swell/swell.h"

namespace swell::examples {

/// Causal attention, o = softmax(scale * q * k^T) * v, for each batch B and head H, in bf16.
/// q is [B, H, M, D], k is [B, H, N, D], v is [B, H, N, E] and o is [B, H, M, E]. The M queries are the last
/// of the N positions, so N is at least M, and each sees the keys up to its own.
Kernel attention_kernel(float scale);

/// A simple schedule for the H100. D and E must be known at compile time: multiples of 16, up to 128.
Schedule attention_schedule();

/// The same for gfx950 and gfx942.
Schedule attention_schedule_gfx();

}  // namespace swell::examples
