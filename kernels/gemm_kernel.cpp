#include "gemm_kernel.h"

namespace swell::kernels {

GemmTensors declare_gemm(KernelBuilder& kernel, const Packing& a, const Packing& b, Scalar c,
                         std::optional<Scalar> bias) {
  const Dim M("M"), N("N"), K("K");
  GemmTensors tensors{kernel.input("a", a, {M, K}), kernel.input("b", b, {N, K}),
                      kernel.output("c", c, {M, N}), c};
  if (bias) tensors.bias = kernel.input("bias", *bias, {N});
  return tensors;
}

void multiply(const GemmTensors& tensors, const AccessOptions& writing) {
  const Dim M("M"), N("N"), K("K");
  Tile total = iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
    const Tile b = read(tensors.b), a = read(tensors.a);
    return mma(a, tensors.widens_b ? cast(b, bf16) : b, acc);
  });
  if (tensors.bias) total = total + cast(read(*tensors.bias), f32);
  write(tensors.c, cast(total, tensors.c_type), writing);
}

Kernel gemm_kernel(const Packing& a, const Packing& b, Scalar c, std::optional<Scalar> bias) {
  KernelBuilder kernel("gemm");
  multiply(declare_gemm(kernel, a, b, c, bias));
  return kernel.finish();
}

}  // namespace swell::kernels
