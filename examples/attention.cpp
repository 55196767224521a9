#include "attention.h"

#include <limits>

namespace swell::examples {

Kernel attention_kernel(float scale) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const Dim B("B"), H("H"), M("M"), N("N"), D("D"), E("E");
  KernelBuilder kernel("attention");
  const Tensor q = kernel.input("q", bf16, {B, H, M, D});
  const Tensor k = kernel.input("k", bf16, {B, H, N, D});
  const Tensor v = kernel.input("v", bf16, {B, H, N, E});
  const Tensor o = kernel.output("o", bf16, {B, H, M, E});

  const Tile queries = read(q);
  const Index past = size(N) - size(M);
  const Span visible(N, 0, past + origin(M) + tile_size(M));
  // Each row carries its largest score so far, and the sums of weights and of values relative to it.
  const Tiles initial = {full(f32, {B, H, M}, kNever), zeros(f32, {B, H, M}), zeros(f32, {B, H, M, E})};
  const Tiles last = iterate(visible, initial, [&](const Tiles& row) {
    const Tile products = mma(queries, read(k), zeros(f32, {B, H, M, N}));
    const Tile scores = select(position(N) <= past + position(M), products * scale, kNever);
    const Tile peak = maximum(row[0], max(scores, N));
    const Tile weights = exp(scores - peak), decay = exp(row[0] - peak);
    return Tiles{peak, row[1] * decay + sum(weights, N), mma(cast(weights, bf16), read(v), row[2] * decay)};
  });
  write(o, cast(last[2] / last[1], bf16));
  return kernel.finish();
}

Schedule attention_schedule() {
  const Dim B("B"), H("H"), M("M"), N("N");
  return Schedule()
      .tile({{B, 1}, {H, 1}, {M, 128}, {N, 64}})
      .waves({{M, 8}})
      .stage({"q", "k", "v"}, {.ahead = 1, .by = Role::producer})
      .stage({"o"});
}

Schedule attention_schedule_gfx() {
  const Dim B("B"), H("H"), M("M"), N("N");
  // The queries stay in registers. Two steps of keys and values fill gfx942's LDS by half.
  return Schedule().tile({{B, 1}, {H, 1}, {M, 128}, {N, 32}}).waves({{M, 4}}).stage({"k", "v"}, {.ahead = 1});
}

}  // namespace swell::examples
