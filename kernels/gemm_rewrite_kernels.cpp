#include "gemm_rewrite_kernels.h"

#include "gemm_kernel.h"

namespace swell::kernels {
namespace {

// e4m3's exponents from 1 to 15 hold the four of FP4 at twelve scales.
constexpr int kSpan = 11;
// Beyond these scale bytes a row's factor, or a sum before the factors, could leave f32's normal range.
constexpr int kLowestScale = 27, kHighestScale = 227;
constexpr std::int64_t kEachByte = 0x01010101;

}  // namespace

Kernel widen_rows_kernel(const Packing& packing) {
  const Dim M("M"), K("K");
  KernelBuilder kernel("widen_rows");
  const Tensor a = kernel.input("a", packing, {M, K}), wide = kernel.output("wide", bf16, {M, K});
  const Tile largest = iterate(K, zeros(f32, {M}), [&](const Tile& so_far) {
    const Tile number = cast(read(a), f32);
    write(wide, cast(number, bf16));
    return maximum(so_far, max(abs(number), K));
  });
  write(kernel.output("unfit", u32, {M}), cast(!(largest < 0x1p100), u32));
  return kernel.finish();
}

Kernel narrow_rows_kernel() {
  const Dim M("M"), Q("Q"), G("G");
  KernelBuilder kernel("narrow_rows");
  const Tensor codes = kernel.input("codes", u16, {M, Q}), scales = kernel.input("scales", u8, {M, G});
  const Tensor bytes = kernel.output("bytes", u32, {M, Q});
  const Tile top = iterate(G, full(u32, {M}, kLowestScale + kSpan), [&](const Tile& so_far) {
    return maximum(so_far, max(cast(read(scales), u32), G));
  });
  const Tile base = minimum(top, kHighestScale) - kSpan;
  const Tile lost = iterate(Q, zeros(u32, {M}), [&](const Tile& so_far) {
    // Four at a time, one in each byte.
    const Tile four = cast(read(codes), u32), pairs = (four | four << 8) & 0x00FF00FF;
    const Tile code = (pairs | pairs << 4) & 0x0F * kEachByte;
    const Tile above_half = (code >> 1 | code >> 2) & kEachByte, not_zero = (above_half | code) & kEachByte;
    const Tile step = cast(read(scales, {.at = {{G, position(Q) / 8}}}), u32) - base;
    // The code of 1/2 has no fraction, and the exponent that 0 would have.
    const Tile fields = (code & (above_half | 6 * kEachByte)) * 4 + not_zero * (step * 8 + 8);
    write(bytes, fields | (code & 8 * kEachByte) << 4);
    return maximum(so_far, max(select(step > kSpan, not_zero, 0), Q));
  });
  // A number is now 2^-6 * 2^step for 1/2.
  write(kernel.output("factors", f32, {M}), bitcast((base + 5) << 23, f32));
  write(kernel.output("unfit", u32, {M}), cast((lost != 0) | (top > kHighestScale), u32));
  return kernel.finish();
}

Kernel mend_rows_kernel(const Packing& a, const Packing& b, Scalar c, std::optional<Scalar> bias) {
  constexpr int kColumnUnit = 256;
  const Dim M("M"), N("N"), P("P");
  KernelBuilder kernel("mend_rows");
  GemmTensors tensors = declare_gemm(kernel, a, b, c, bias);
  // This layout's numbers are larger than b's, and a sum of them could overflow.
  tensors.widens_b = b.layout == DataLayout::sm90_native_fp8;
  const Tile unfit = read(kernel.input("unfit", u32, {M}));
  const Index stretch = ceil_div(size(N), kStretches * kColumnUnit) * kColumnUnit,
              first = origin(P) * stretch;
  when(max(unfit, M) != 0,
       [&] { iterate(Span(N, first, first + stretch), [&] { multiply(tensors, {.mask = unfit != 0}); }); });
  return kernel.finish();
}

}  // namespace swell::kernels
