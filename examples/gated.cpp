#include "gated.h"

namespace swell::examples {

Kernel gated_kernel(const Packing& weights) {
  const Dim M("M"), N("N"), K("K");
  KernelBuilder kernel("gated");
  const Tensor x = kernel.input("x", bf16, {M, K});
  const Tensor w1 = kernel.input("w1", weights, {N, K});
  const Tensor w3 = kernel.input("w3", weights, {N, K});
  const Tensor bias = kernel.input("bias", bf16, {N});
  const Tensor y = kernel.output("y", bf16, {M, N});

  const Tile offset = read(bias), zero = zeros(f32, {M, N});
  const Tiles sums = iterate(K, {zero, zero}, [&](const Tiles& acc) {
    const Tile tokens = read(x);
    return Tiles{mma(tokens, read(w1), acc[0]), mma(tokens, read(w3), acc[1])};
  });
  const Tile gate = sums[0] + cast(offset, f32);
  write(y, cast(gate * sigmoid(gate) * sums[1], bf16));
  return kernel.finish();
}

Schedule gated_schedule(std::int64_t tokens) {
  const Dim M("M"), N("N"), K("K");
  Schedule schedule = Schedule().persistent().overlap_products();
  if (tokens <= 16) {
    // The weights' bytes set the pace, so many steps are in flight, and the cache need not keep them.
    return schedule.tile({{M, 16}, {N, 128}, {K, 128}})
        .waves({{N, 8}})
        .stage({"x"}, {.ahead = 4, .by = Role::producer})
        .stage({"w1", "w3"}, {.ahead = 4, .by = Role::producer, .non_temporal = true});
  }
  return schedule.tile({{M, 128}, {N, 128}, {K, 128}})
      .waves({{N, 8}})
      .cluster(N, 2)
      .bands(N, 16)
      .stage({"x", "w1", "w3"}, {.ahead = 2, .by = Role::producer})
      .stage({"y"});
}

Schedule gated_schedule_gfx() {
  const Dim M("M"), N("N"), K("K");
  return Schedule()
      .tile({{M, 32}, {N, 64}, {K, 256}})
      .waves({{N, 4}})
      .stage({"x"}, {.ahead = 1})
      .stage({"w1", "w3"}, {.into = Memory::registers, .ahead = 1});
}

}  // namespace swell::examples
