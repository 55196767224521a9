#include "running_softmax.h"

#include <numbers>

namespace swell::kernels {
namespace {

// Rounding the offset of the largest logit leaves this power of two in the weights, which f16 can still hold.
constexpr double kLargestLogit = 0x1p26, kMostRest = 4;

/// What is taken off a row's scores: their largest, unless all are hidden.
Tile shift_for(const Tile& peak) { return select(peak == kHidden, 0, peak); }

}  // namespace

Tiles RunningSoftmax::start(const std::vector<Dim>& rows, const Dim& columns,
                            const std::optional<Tile>& sink) const {
  std::vector<Dim> all = rows;
  all.push_back(columns);
  const Tile peak = sink ? broadcast(*sink / unit, rows) : full(f32, rows, kHidden);
  if (!sink || takes_any_score) return {peak, full(f32, rows, sink ? 1 : 0), zeros(f32, all)};
  const Tile rate = unit * std::numbers::log2e, shift = shift_for(peak);
  // Only a sink that is too far from zero to matter has more left over.
  const Tile rest = fma(shift, rate, shift * -rate);
  return {peak, exp2_normal(select(abs(rest) <= kMostRest, rest, 0)), zeros(f32, all)};
}

Tiles RunningSoftmax::step(const Tiles& state, const Tile& scores, const std::function<Tile()>& values,
                           const Dim& keys, Scalar type) const {
  const Tile rate = unit * std::numbers::log2e;
  const Tile peak = maximum(state[0], max(scores, keys)), shift = shift_for(peak);
  // The offset is rounded, so all that is kept is relative to it, and not to the peak itself.
  const Tile offset = shift * -rate;
  const Tile weights = exp2_normal(takes_any_score ? (scores - shift) * rate : fma(scores, rate, offset));
  const Tile decay = exp2_normal(takes_any_score ? (state[0] - shift) * rate : offset - state[0] * -rate);
  const Tile total = fma(state[1], decay, sum(weights, keys)), rounded = cast(weights, type);
  return {peak, total, mma(rounded, values(), state[2] * decay)};
}

Tiles RunningSoftmax::checked(const Tiles& state, const Tiles& start) const {
  if (takes_any_score) return state;
  const Tile is_lost = (state[0] != start[0]) & (abs(state[0]) * unit > kLargestLogit);
  return {state[0], select(is_lost, std::numeric_limits<double>::quiet_NaN(), state[1]), state[2]};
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
