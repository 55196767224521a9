#include "attention_kernel.h"

namespace swell::kernels {
namespace {

/// How much of `dim` this workgroup's sequence has.
Index length_along(KernelBuilder& kernel, const Dim& dim, const std::string& lengths, bool are_given) {
  const Dim B("B");
  if (!are_given) return size(dim);
  return min(max(Index(read(kernel.input(lengths, i32, {B}), {.at = {{B, origin(B)}}})), 0), size(dim));
}

/// Changes nothing, but tells the compiler that sums of such indices fit 32 bits.
Index bounded(const Index& place) { return min(max(place, -kLongestSequence), kLongestSequence); }

Tile changed(const ScoreFunction& score, const Tile& scores, const Index& query) {
  const Dim B("B"), H("H"), M("M"), N("N");
  const Tile result = score(scores, {position(B), position(H), query, position(N)});
  if (result.type() != f32) refuse("the score function gives {}; cast it to f32", to_string(result.type()));
  return broadcast(result, {B, H, M, N});
}

}  // namespace

Kernel attention_kernel(const AttentionBody& body) {
  const Dim B("B"), H("H"), HK("HK"), M("M"), N("N"), D("D"), E("E");
  KernelBuilder kernel("attention");
  const Tensor q = kernel.input("q", body.q, {B, H, M, D}), k = kernel.input("k", body.k, {B, HK, N, D});
  const Tensor v = kernel.input("v", body.v, {B, HK, N, E}), o = kernel.output("o", body.out, {B, H, M, E});
  const auto bias =
      body.bias ? std::optional(kernel.input("bias", *body.bias, body.bias_dims)) : std::nullopt;
  const Logits logits(kernel, body, position(H), bias || body.score);
  const RunningSoftmax softmax = logits.softmax();
  const Index rows = length_along(kernel, M, "q_lengths", body.q_lengths);
  const Index keys = length_along(kernel, N, "k_lengths", body.k_lengths);

  // The queries are the last of the keys. Each sees from `back` places before its own to `on` places after.
  const Index first = bounded(keys - rows + origin(M));
  const Index last = first + tile_size(M) - 1, own = first + local_position(M);
  const std::int64_t step = body.keys_per_step, back = body.window - 1, on = body.causal ? 0 : back;
  const Index begin = back < 0 ? 0 : max(first - back, 0) / step * step;
  Index end = on < 0 ? keys : min(ceil_div(last + on + 1, step) * step, keys);
  if (body.q_lengths) end = Index(select(origin(M) < rows, end, 0));

  const Tile queries = read(q);
  const AccessOptions key_head = {.at = {{HK, origin(H) / body.group}}};
  const Tiles start = softmax.start({B, H, M}, E, logits.sink());
  const Tiles sums = iterate(Span(N, begin, end), start, [&](const Tiles& state) {
    Tile scores = logits.scores(mma(queries, read(k, key_head), zeros(f32, {B, H, M, N})));
    if (body.score) scores = changed(body.score, scores, own);
    if (bias) scores = scores + cast(read(*bias), f32);
    const auto hide = [&](const Tile& is_in_step, const Index& excess) {
      const auto masked = [&] { return Tiles{select(excess > 0, kHidden, scores)}; };
      scores = branch(is_in_step, masked, [&] { return Tiles{scores}; }).front();
    };
    const Index here = bounded(origin(N)), ahead = here + local_position(N) - own;
    if (on >= 0) hide(here + step - 1 > first + on, ahead - on);
    if (back >= 0) hide(here < last - back, -back - ahead);
    return softmax.step(state, scores, [&] { return read(v, key_head); }, N, body.weights());
  });
  const Tile mean = RunningSoftmax::mean(softmax.checked(sums, start), logits.value_scale());
  write(o, cast(body.q_lengths ? select(position(M) < rows, mean, 0) : mean, body.out));
  return kernel.finish();
}

}  // namespace swell::kernels
