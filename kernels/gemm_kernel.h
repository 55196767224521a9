#pragma once

#include "swell/swell.h"

namespace swell::kernels {

/// c[M, N] = a[M, K] * b[N, K]^T, summed in f32. Its tensors are "a", "b" and "c".
Kernel gemm_kernel(const Packing& a, const Packing& b, Scalar c);

}  // namespace swell::kernels
