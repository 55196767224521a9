#pragma once

#include "swell/swell.h"

namespace swell::examples {

/// The products of a mixture of experts: y[r] = x[rows[r]] * w[e]^T for r from offsets[e] up to offsets[e +
/// 1]. x is bf16 [T, K], w is bf16 [E, N, K], rows is i32 [R], offsets is i32 [E + 1] and y is bf16 [R, N].
/// Offsets must not fall. An expert may have no rows, and rows of y that no expert has are left as they are.
Kernel grouped_gemm_kernel();

/// A simple schedule for the H100.
Schedule grouped_gemm_schedule();

/// The same for gfx950 and gfx942.
Schedule grouped_gemm_schedule_gfx();

}  // namespace swell::examples
