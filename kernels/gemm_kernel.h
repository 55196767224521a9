#pragma once

#include "swell/swell.h"

namespace swell::kernels {

/// c[M, N] = a[M, K] * b[N, K]^T, summed in f32. Its tensors are "a", "b" and "c", and with a type for it
/// "bias" [N], which is added in f32.
Kernel gemm_kernel(const Packing& a, const Packing& b, Scalar c, std::optional<Scalar> bias = {});

// Its two parts, for kernels that do more.

struct GemmTensors {
  Tensor a, b, c;
  Scalar c_type;
  std::optional<Tensor> bias;
  /// Makes b bf16 first, so that no factor of it is left to multiply the sum.
  bool widens_b = false;
};

GemmTensors declare_gemm(KernelBuilder& kernel, const Packing& a, const Packing& b, Scalar c,
                         std::optional<Scalar> bias);

/// Computes and writes the current tile of c.
void multiply(const GemmTensors& tensors, const AccessOptions& writing = {});

}  // namespace swell::kernels
