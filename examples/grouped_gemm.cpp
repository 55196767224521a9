#include "grouped_gemm.h"

namespace swell::examples {

Kernel grouped_gemm_kernel() {
  const Dim T("T"), R("R"), E("E"), Edges("Edges"), N("N"), K("K");
  KernelBuilder kernel("grouped_gemm");
  const Tensor x = kernel.input("x", bf16, {T, K});
  const Tensor w = kernel.input("w", bf16, {E, N, K});
  const Tensor rows = kernel.input("rows", i32, {R});
  const Tensor offsets = kernel.input("offsets", i32, {Edges});
  const Tensor y = kernel.output("y", bf16, {R, N});

  // A workgroup has one expert and one tile of N, and walks through that expert's rows.
  const Index expert = origin(E);
  const auto offset = [&](const Index& edge) { return Index(read(offsets, {.at = {{Edges, edge}}})); };
  iterate(Span(R, offset(expert), offset(expert + 1)), [&] {
    const Index token(read(rows));
    const Tile total = iterate(K, zeros(f32, {R, N}), [&](const Tile& acc) {
      return mma(read(x, {.at = {{T, token}}}), read(w, {.at = {{E, expert}}}), acc);
    });
    write(y, cast(total, bf16));
  });
  return kernel.finish();
}

Schedule grouped_gemm_schedule() {
  const Dim R("R"), E("E"), N("N"), K("K");
  // The copy engine cannot gather, so tokens come through registers.
  return Schedule()
      .tile({{E, 1}, {R, 64}, {N, 128}, {K, 64}})
      .waves({{R, 4}})
      .stage({"x"}, {.into = Memory::registers, .ahead = 1})
      .stage({"w"}, {.ahead = 3, .by = Role::producer});
}

Schedule grouped_gemm_schedule_gfx() {
  const Dim R("R"), E("E"), N("N"), K("K");
  return Schedule()
      .tile({{E, 1}, {R, 64}, {N, 128}, {K, 64}})
      .waves({{R, 2}, {N, 2}})
      .stage({"x"}, {.into = Memory::registers, .ahead = 1})
      .stage({"w"}, {.ahead = 1})
      .interleave();
}

}  // namespace swell::examples
