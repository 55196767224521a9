#include "running_softmax.h"

#include <numbers>

namespace swell::kernels {
namespace {

/// What is taken off a row's scores: their largest, unless all are hidden.
Tile shift_for(const Tile& peak) { return select(peak == kHidden, 0, peak); }

}  // namespace

Tiles RunningSoftmax::start(const std::vector<Dim>& rows, const Dim& columns,
                            const std::optional<Tile>& sink) const {
  std::vector<Dim> all = rows;
  all.push_back(columns);
  const Tile peak = sink ? broadcast(*sink / unit, rows) : full(f32, rows, kHidden);
  return {peak, full(f32, rows, sink ? 1 : 0), zeros(f32, all)};
}

Tiles RunningSoftmax::step(const Tiles& state, const Tile& scores, const std::function<Tile()>& values,
                           const Dim& keys, Scalar type) const {
  const Tile rate = unit * std::numbers::log2e;
  const Tile peak = maximum(state[0], max(scores, keys)), shift = shift_for(peak);
  const Tile weights =
      exp2_normal(takes_any_score ? (scores - shift) * rate : fma(scores, rate, shift * -rate));
  const Tile decay = exp2_normal((state[0] - shift) * rate);
  const Tile total = fma(state[1], decay, sum(weights, keys)), rounded = cast(weights, type);
  return {peak, total, mma(rounded, values(), state[2] * decay)};
}

Tiles RunningSoftmax::joined(const Tiles& states, const Dim& parts) {
  const Tile peak = max(states[0], parts);
  const Tile decay = exp2_normal((states[0] - shift_for(peak)) * std::numbers::log2e);
  return {peak, sum(states[1] * decay, parts), sum(states[2] * decay, parts)};
}

Tile RunningSoftmax::mean(const Tiles& state, const Operand& factor) {
  return state[2] * select(state[1] == 0, 0, reciprocal(state[1]) * factor);
}

}  // namespace swell::kernels
