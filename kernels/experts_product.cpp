#include "experts_product.h"

#include <algorithm>

#include "experts_schedule.h"

namespace swell::kernels {
namespace {

/// A block has three numbers, and takes 16 bytes.
constexpr int kExpert = 0, kFirst = 1, kCount = 2, kFields = 4;
/// Rows that are this much longer start in different banks.
constexpr int kPaddingBytes = 16;

AccessOptions field(int number) { return {.at = {{Dim("S"), origin(Dim("S"))}, {Dim("F"), number}}}; }

Tile activate(const Gating& gating, const Tile& gate, const Tile& up) {
  if (gating.activation == Gating::Activation::silu) return gate * sigmoid(gate) * up;
  const Tile capped = minimum(gate, gating.limit);
  return capped * sigmoid(capped * gating.alpha) * (maximum(minimum(up, gating.limit), -gating.limit) + 1);
}

/// M is a block's rows, and P a tile's pairs of interleaved gate and up rows; each is one tile long. A packed
/// stack is a matrix of all its experts' rows.
Kernel product_kernel(const Stack& stack, Scalar type) {
  const Dim S("S"), F("F"), M("M"), N("N"), P("P"), K("K"), R("R"), E("E"), W("W"), B("B");
  const Gating& gating = stack.gating;
  const bool is_packed = stack.weights.packing.has_value();
  const Dim& across = gating.is_interleaved ? P : N;
  KernelBuilder kernel(gating.is_gated() ? "gated_product" : "product");
  const Tensor blocks = kernel.input("blocks", i32, {S, F}), x = kernel.input("x", bf16, {R, K});
  const Tensor w = is_packed ? kernel.input("w", stack.packing, {W, K})
                             : kernel.input("w", stack.weights.parts[0].type, {E, W, K});
  const std::optional<Tensor> bias =
      stack.bias ? std::optional(kernel.input("bias", stack.bias->type, {E, B})) : std::nullopt;
  const Tensor y = kernel.output("y", type, {R, N});
  // The copy engine cannot stop at a block's end, and the sums do not lie as wide stores want them.
  const Tensor results =
      kernel.shared("results", type, {M, across}, {.padding = kPaddingBytes / byte_size(type)});

  const auto listed = [&](int number) { return Index(read(blocks, field(number))); };
  const Index expert = min(max(listed(kExpert), 0), stack.experts - 1), count = listed(kCount);
  const Index row = listed(kFirst) + local_position(M);
  std::vector<Index> weight_rows = {gating.is_interleaved ? 2 * origin(N) + local_position(P) : position(N)};
  if (gating.has_halves()) weight_rows.push_back(stack.columns() + position(N));
  const auto weights = [&](const Index& own) {
    if (is_packed) return read(w, {.at = {{W, expert * stack.rows + own}}});
    return read(w, {.at = {{E, expert}, {W, own}}});
  };

  when(count > 0, [&] {
    Tiles sums = iterate(K, Tiles(weight_rows.size(), zeros(f32, {M, across})), [&](Tiles acc) {
      const Tile tokens = read(x, {.at = {{R, row}}});
      for (std::size_t i = 0; i < acc.size(); ++i) acc[i] = mma(tokens, weights(weight_rows[i]), acc[i]);
      return acc;
    });
    for (std::size_t i = 0; bias && i < sums.size(); ++i)
      sums[i] = sums[i] + cast(read(*bias, {.at = {{E, expert}, {B, weight_rows[i]}}}), f32);
    write(results, cast(gating.has_halves() ? activate(gating, sums[0], sums[1]) : sums[0], type));
    const auto of_pair = [&](int which) {
      return cast(read(results, {.at = {{P, 2 * local_position(N) + which}}}), f32);
    };
    write(y, gating.is_interleaved ? cast(activate(gating, of_pair(0), of_pair(1)), type) : read(results),
          {.at = {{R, row}}, .mask = local_position(M) < count});
  });
  return kernel.finish();
}

}  // namespace

BlockList make_block_list(Plan& plan, std::int64_t rows, std::int64_t experts, std::int64_t block_rows) {
  const std::int64_t used = std::min(rows, experts);
  return {plan.temporary(i32, {used + (rows - used) / block_rows, kFields}), block_rows};
}

std::pair<Block, Index> list_block(KernelBuilder& kernel, std::int64_t block_rows, const Tile& records) {
  const Dim S("S"), F("F"), E("E"), R("R");
  const Tensor offsets = kernel.input("offsets", i32, {E}), blocks = kernel.output("blocks", i32, {S, F});
  const auto inside = [&](const Tile& rows) { return minimum(maximum(rows, 0), size(R)); };
  // Whatever the offsets hold, these groups lie one after another among the rows.
  const Tile given =
      maximum(inside(read(offsets)) - inside(read(offsets, {.at = {{E, position(E) - 1}}})), 0);
  const Tile given_end = prefix_sum(given, E), end = inside(given_end), begin = inside(given_end - given);
  const Tile counts = (end - begin + (block_rows - 1)) / block_rows;
  const Tile number = origin(S) - (prefix_sum(counts, E) - counts), first = begin + number * block_rows;
  const auto own = [&](const Operand& value) {
    return sum(select((number >= 0) & (number < counts), value, 0), E);
  };
  const Tiles found = {own(position(E)), own(first), own(minimum(end - first, block_rows))};
  when(records, [&] {
    for (const int number : {kExpert, kFirst, kCount}) write(blocks, found[number], field(number));
  });
  return {{Index(found[kExpert]), Index(found[kFirst]), Index(found[kCount])}, Index(max(end, E))};
}

void launch_product(const Call& call, Plan& plan, const BlockList& blocks, const ArrayView& x,
                    const Stack& stack, const ArrayView& y) {
  const ProductSchedule chosen = product_schedule(call, stack, blocks.block_rows, y.type);
  const TensorView& weights = stack.weights;
  Arguments tensors = {{"blocks", blocks.array},
                       {"x", x},
                       {"w", weights.packing ? as_matrix(weights, "w") : weights},
                       {"y", y}};
  if (stack.bias) tensors.emplace("bias", *stack.bias);
  plan.launch(product_kernel(stack, y.type), chosen.schedule, tensors,
              {.dynamic = {Dim("S"), Dim("R")}, .shape = chosen.local_sizes});
}

}  // namespace swell::kernels
