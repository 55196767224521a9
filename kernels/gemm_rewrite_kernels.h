#pragma once

#include <optional>

#include "swell/swell.h"

// The kernels around a product whose block-scaled a is rewritten once, and not decoded for every tile of c.
// "unfit" [M] is 1 for each row that the new form cannot hold, and else 0.

namespace swell::kernels {

/// "a" [M, K] as "wide" in bf16.
Kernel widen_rows_kernel(const Packing& packing);

/// Row-major MXFP4 as e4m3 with a factor for each row. "codes" [M, Q] has four codes in each u16, and "bytes"
/// [M, Q] their numbers in each u32. "scales" is [M, G], and "factors" [M].
Kernel narrow_rows_kernel();

/// As gemm_kernel, but only for the unfit rows. Each of the P workgroups of a tile of rows takes a stretch of
/// N.
Kernel mend_rows_kernel(const Packing& a, const Packing& b, Scalar c, std::optional<Scalar> bias);

/// How many workgroups those are.
inline constexpr int kStretches = 4;

}  // namespace swell::kernels
