#include "paged_attention_kernel.h"

namespace swell::kernels {

Kernel paged_attention_kernel(const PagedBody& body) {
  const Dim B("B"), H("H"), HK("HK"), G("G"), N("N"), D("D"), E("E"), P("P"), S("S"), L("L"), X("X");
  KernelBuilder kernel("paged_attention");
  const Tensor q = kernel.input("q", body.q, {B, H, D}), k = kernel.input("k", body.k, {P, S, HK, D});
  const Tensor v = kernel.input("v", body.v, {P, S, HK, E}), table = kernel.input("page_table", i32, {B, L});
  const Index length(read(kernel.input("lengths", i32, {B}), {.at = {{B, origin(B)}}}));
  const AccessOptions heads = {.at = {{H, origin(HK) * body.group + position(G)}}};
  const Logits logits(kernel, body, heads.at.front().index, true);
  const RunningSoftmax softmax = logits.softmax();

  // The parts get equal runs of whole steps.
  const std::int64_t step = body.keys_per_step;
  const Index keys = min(max(length, 0), size(L) * body.page), part = body.parts == 1 ? 0 : origin(X);
  const Index first = body.window == 0 ? 0 : max(keys - body.window, 0), base = first / step * step;
  const Index run = ceil_div(keys - base, body.parts * step) * step;
  const Index begin = base + part * run, end = min(begin + run, keys);

  const Tile queries = read(q, heads);
  const auto attend = [&](const Span& span, const Tiles& before) {
    return iterate(span, before, [&](const Tiles& state) {
      const bool in_one_page = body.page % step == 0;
      const Index key = in_one_page ? origin(N) : position(N);
      const Index page(read(table, {.at = {{B, origin(B)}, {L, key / body.page}}}));
      const Index slot = key % body.page + (in_one_page ? local_position(N) : 0);
      const AccessOptions slots = {.at = {{P, page}, {S, slot}, {HK, origin(HK)}}};
      const Tile scores = logits.scores(mma(queries, read(k, slots), zeros(f32, {B, G, N})));
      return softmax.step(state, scores, [&] { return read(v, slots); }, N, body.weights());
    });
  };
  const auto sink = logits.sink() ? std::optional(select(part == 0, *logits.sink(), kHidden)) : std::nullopt;
  const Tiles start = softmax.start({B, G}, E, sink);
  // A window starts inside a step. That one gets a span of its own, so that the keys before it do not exist.
  const auto attend_in_window = [&](const Index& turn, const Tiles& state) {
    const Index from = max(begin, first), whole = min(ceil_div(from, step) * step, end);
    return attend(Span(N, Index(select(turn == 0, from, whole)), Index(select(turn == 0, whole, end))),
                  state);
  };
  const Tiles state =
      body.window == 0 ? attend(Span(N, begin, end), start) : repeat(0, 2, start, attend_in_window);

  if (body.parts == 1) {
    write(kernel.output("o", body.out, {B, H, E}),
          cast(RunningSoftmax::mean(state, logits.value_scale()), body.out), heads);
  } else {
    const AccessOptions place = {.at = {heads.at.front(), {X, part}}};
    write(kernel.output("peaks", f32, {B, H, X}), state[0] * softmax.unit, place);
    write(kernel.output("totals", f32, {B, H, X}), state[1], place);
    write(kernel.output("sums", f32, {B, H, X, E}), state[2] * logits.value_scale(), place);
  }
  return kernel.finish();
}

Kernel paged_attention_join_kernel(const PagedBody& body) {
  const Dim B("B"), H("H"), X("X"), E("E");
  KernelBuilder kernel("paged_attention_join");
  const Tiles states = {read(kernel.input("peaks", f32, {B, H, X})),
                        read(kernel.input("totals", f32, {B, H, X})),
                        read(kernel.input("sums", f32, {B, H, X, E}))};
  const Tile mean = RunningSoftmax::mean(RunningSoftmax::joined(states, X), 1);
  write(kernel.output("o", body.out, {B, H, E}), cast(mean, body.out));
  return kernel.finish();
}

}  // namespace swell::kernels
