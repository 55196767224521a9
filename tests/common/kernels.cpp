#include "common/kernels.h"

namespace swell::test {

Kernel matmul(const Packing& b_packing) {
  KernelBuilder kernel("matmul");
  const Tensor a = kernel.input("a", bf16, {M, K});
  const Tensor b = kernel.input("b", b_packing, {N, K});
  const Tile zero = zeros(f32, {M, N});
  write(kernel.output("c", f32, {M, N}),
        iterate(K, zero, [&](const Tile& acc) { return mma(read(a), read(b), acc); }));
  return kernel.finish();
}

int occurrences(std::string_view text, std::string_view piece) {
  int count = 0;
  for (std::size_t at = text.find(piece); at != std::string_view::npos; at = text.find(piece, at + 1))
    ++count;
  return count;
}

int count_in_ptx(const CompiledKernel& kernel, std::string_view piece) {
  return occurrences(kernel.text(Form::assembly), piece);
}

}  // namespace swell::test
