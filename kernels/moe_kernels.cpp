#include "moe_kernels.h"

#include "experts_product.h"

namespace swell::kernels {

Kernel route_kernel(Scalar logits, bool normalizes) {
  const Dim T("T"), E("E"), J("J");
  KernelBuilder kernel("route");
  const Tile scores = cast(read(kernel.input("logits", logits, {T, E})), f32);
  const Ranked best = top_k(scores, E, J);
  const Tile peak = max(best.values, J), shares = exp(best.values - peak);
  write(kernel.output("indices", i32, {T, J}), best.positions);
  write(kernel.output("weights", f32, {T, J}),
        shares / (normalizes ? sum(shares, J) : sum(exp(scores - peak), E)));
  return kernel.finish();
}

Kernel sort_kernel(Scalar indices, std::int64_t choices) {
  const Dim T("T"), J("J"), R("R"), E("E");
  KernelBuilder kernel("sort");
  const Tensor chosen = kernel.input("indices", indices, {T, J}), rows = kernel.output("rows", i32, {T, J});
  const Tensor tokens = kernel.output("tokens", i32, {R}), offsets = kernel.output("offsets", i32, {E});
  // A workgroup has one expert. It counts the choices of earlier ones, and then places its own.
  const Tile expert = cast(origin(E), indices);
  const auto choice = [&](std::int64_t j) { return read(chosen, {.at = {{J, j}}}); };
  const auto count_of = [&](const std::function<Tile(const Tile&)>& counts) {
    Tile count = zeros(i32, {T});
    for (std::int64_t j = 0; j < choices; ++j) count = count + cast(counts(choice(j)), i32);
    return count;
  };
  const Tile begin = iterate(T, zeros(i32, {}), [&](const Tile& so_far) {
    return so_far + sum(count_of([&](const Tile& other) { return (other >= 0) & (other < expert); }), T);
  });
  const Tile end = iterate(T, begin, [&](const Tile& next) {
    const Tile count = count_of([&](const Tile& other) { return other == expert; });
    Tile row = next + prefix_sum(count, T) - count;
    for (std::int64_t j = 0; j < choices; ++j) {
      const Tile is_own = choice(j) == expert;
      write(rows, row, {.at = {{J, j}}, .mask = is_own});
      write(tokens, cast(position(T), i32), {.at = {{R, Index(row)}}, .mask = is_own});
      row = row + cast(is_own, i32);
    }
    return next + sum(count, T);
  });
  write(offsets, end, {.at = {{E, origin(E)}}});
  return kernel.finish();
}

Kernel gather_kernel(std::int64_t block_rows) {
  const Dim T("T"), R("R"), H("H");
  KernelBuilder kernel("gather");
  const Tensor x = kernel.input("x", bf16, {T, H}), tokens = kernel.input("tokens", i32, {R});
  const Tensor sorted = kernel.output("sorted", bf16, {R, H});
  const Block block = list_block(kernel, block_rows, origin(H) == 0).first;
  iterate(Span(R, block.first, block.first + block.count),
          [&] { write(sorted, read(x, {.at = {{T, Index(read(tokens))}}})); });
  return kernel.finish();
}

Kernel combine_kernel(Scalar indices, Scalar weights, Scalar type, std::int64_t choices,
                      std::int64_t experts) {
  const Dim T("T"), J("J"), R("R"), H("H");
  KernelBuilder kernel("combine");
  const Tensor chosen = kernel.input("indices", indices, {T, J}),
               shares = kernel.input("weights", weights, {T, J});
  const Tensor rows = kernel.input("rows", i32, {T, J}), results = kernel.input("results", type, {R, H});
  Tile total = zeros(f32, {T, H});
  for (std::int64_t j = 0; j < choices; ++j) {
    const Tile expert = read(chosen, {.at = {{J, j}}}), exists = (expert >= 0) & (expert < experts);
    const Index row(read(rows, {.at = {{J, j}}}));
    const Tile result = cast(read(results, {.at = {{R, row}}}), f32);
    total = total + select(exists, cast(read(shares, {.at = {{J, j}}}), f32) * result, 0);
  }
  write(kernel.output("y", type, {T, H}), cast(total, type));
  return kernel.finish();
}

}  // namespace swell::kernels
