#include "gemm_kernel.h"

namespace swell::kernels {

Kernel gemm_kernel(const Packing& a_packing, const Packing& b_packing, Scalar c_type,
                   std::optional<Scalar> bias_type) {
  const Dim M("M"), N("N"), K("K");
  KernelBuilder kernel("gemm");
  const Tensor a = kernel.input("a", a_packing, {M, K});
  const Tensor b = kernel.input("b", b_packing, {N, K});
  const Tensor c = kernel.output("c", c_type, {M, N});
  Tile total = iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) { return mma(read(a), read(b), acc); });
  if (bias_type) total = total + cast(read(kernel.input("bias", *bias_type, {N})), f32);
  write(c, cast(total, c_type));
  return kernel.finish();
}

}  // namespace swell::kernels
