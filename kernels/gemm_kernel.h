#pragma once

#include "swell/swell.h"

namespace swell::kernels {

/// c[M, N] = a[M, K] * b[N, K]^T, summed in f32. Its tensors are "a", "b" and "c", and with a type for it
/// "bias" [N], which is added in f32.
Kernel gemm_kernel(const Packing& a, const Packing& b, Scalar c, std::optional<Scalar> bias = {});

}  // namespace swell::kernels
