// Kernels of the shapes that people write, which take the directives that a random body seldom can.
#include "common/kernels.h"
#include "common/numbers.h"
#include "draft.h"
#include "gemm_kernel.h"

namespace swell::test {
namespace {

struct Product {
  Packing a, b;
  Sizes sizes;
};

Product random_product(Dice& dice, const std::string& device) {
  const auto [a, b] = random_formats(dice);
  return {random_packing(dice, a, false), random_packing(dice, b, true),
          random_sizes(dice, device, 136, a == Format::bf16 || a == Format::f16 ? 320 : 512,
                       is_mx(a) || is_mx(b) ? 32 : 1)};
}

}  // namespace

Trial random_gemm(Dice& dice, const std::string& device) {
  const auto [a, b, sizes] = random_product(dice, device);
  const auto type = dice.pick<Scalar>({f32, f32, bf16, f16});
  const int seed = dice.below(1000);
  Outline outline{.sizes = sizes, .has_one_sum = true, .is_linear = type == f32};
  outline.tensors = {{"a", as_input("MK", random_matrix(a, shape_of(sizes, "MK"), seed))},
                     {"b", as_input("NK", random_matrix(b, shape_of(sizes, "NK"), seed + 2))},
                     {"c", as_output("MN", poisoned(type, shape_of(sizes, "MN")))}};
  std::optional<Scalar> bias;
  if (dice.one_in(4)) {
    bias = dice.pick<Scalar>({f32, bf16, f16});
    outline.tensors["bias"] = as_input("N", small_numbers(*bias, shape_of(sizes, "N"), seed));
  }
  return under_random_schedule(dice, device, kernels::gemm_kernel(a, b, type, bias), std::move(outline));
}

Trial random_layer(Dice& dice, const std::string& device) {
  const Product product = random_product(dice, device);
  Draft draft(dice, "layer", product.sizes);
  const auto read_rows = [&] {
    if (product.a != Packing() || !dice.one_in(2)) return read(draft.input(product.a, "MK"));
    const Tensor rows = draft.input(bf16, dice.one_in(3) ? "KM" : "MK");
    if (dice.one_in(3)) return read(rows, {.at = {{M, Index(read(draft.input(i32, "M"))) + position(M)}}});
    return draft.offer(maximum(read(rows), read(draft.input(bf16, "K"))));
  };
  const Tiles initial(1 + dice.below(2), zeros(f32, {M, N}));
  const Tiles sums = iterate(K, initial, [&](Tiles totals) {
    const Tile rows = read_rows();
    for (Tile& total : totals) {
      const Dice::Part part(dice);
      Tile weights = read(draft.input(product.b, "NK"));
      if (product.a.format == Format::bf16 && dice.one_in(4)) weights = draft.offer(cast(weights, bf16));
      total = dice.one_in(2) ? mma(weights, rows, total) : mma(rows, weights, total);
    }
    return totals;
  });
  Tile result = sums[0];
  for (const std::string dims : {"N", "M", "MN"}) {
    if (dice.one_in(3)) result = result + cast(read(draft.input(dice.pick<Scalar>({f32, bf16}), dims)), f32);
  }
  draft.outline.has_one_sum = true;
  draft.outline.is_linear = dice.one_in(3);
  if (draft.outline.is_linear) {
    write(draft.output(f32, dice.one_in(4) ? "NM" : "MN"), result - sums.back() * 0.5);
  } else {
    draft.write_rounded(sums.size() > 1 ? maximum(result, 0) * sums[1] : result,
                        dice.one_in(5) ? "NM" : "MN");
  }
  return draft.finish(device);
}

Trial random_chain(Dice& dice, const std::string& device) {
  Sizes sizes = random_sizes(dice, device, 104, 200, 1);
  sizes['L'] = dice.pick({32, 64, 16, 128});
  const std::string batch = dice.one_in(3) ? "B" : "";
  if (!batch.empty()) sizes['B'] = 1 + dice.below(2);
  Draft draft(dice, "chain", sizes);
  const auto wide = dice.pick<Scalar>({bf16, f16});
  const auto narrow = dice.pick<Scalar>({wide, wide, wide, Scalar::e4m3, Scalar::e5m2, Scalar::e4m3fnuz});
  const Tile queries = read(draft.input(dice.one_in(2) ? narrow : wide, batch + "ML"));
  const bool is_causal = dice.one_in(3);
  const Span span = is_causal ? Span(K, 0, origin(M) + extent(M)) : Span(K);
  const Tiles initial = {zeros(f32, dims_of(batch + "MN")), zeros(f32, dims_of(batch + "M"))};
  const Tiles results = iterate(span, initial, [&](const Tiles& carried) {
    Tile scores = mma(queries, read(draft.input(narrow, batch + "KL")), zeros(f32, dims_of(batch + "MK")));
    if (dice.one_in(4)) scores = scores + cast(read(draft.input(wide, "MK")), f32);
    if (is_causal) {
      const auto masked = [&] { return Tiles{select(position(K) <= position(M), scores, 0)}; };
      const auto whole = [&] { return Tiles{scores}; };
      scores = (dice.one_in(2) ? branch(origin(K) + tile_size(K) > origin(M), masked, whole) : masked())[0];
    }
    const Tile largest = maximum(carried[1], max(scores, K));
    const Tile total = dice.one_in(2) ? select(largest > carried[1], 1 - carried[0], carried[0]) : carried[0];
    const Tile weights = made_small(scores - largest, dice.one_in(4) ? narrow : wide);
    const Tile values = read(draft.input(narrow, batch + (dice.one_in(3) ? "NK" : "KN")));
    return Tiles{mma(weights, values, total), largest};
  });
  draft.write_rounded(results[0] + results[1], batch + "MN");
  return draft.finish(device);
}

}  // namespace swell::test
