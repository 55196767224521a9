#pragma once

#include <functional>
#include <limits>
#include <optional>

#include "swell/swell.h"

namespace swell::kernels {

/// The score of a key that is not seen.
inline constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// The softmax-weighted mean of values, taken over a few keys at a time. Its state is, for each row, the
/// largest score so far, and the sums of the weights and of the weighted values relative to that.
struct RunningSoftmax {
  /// The logit of a score of 1. It is a positive scalar.
  Tile unit;
  /// Whether scores may be as large as f32's largest, as masks in a bias are. That costs an operation on
  /// each.
  bool takes_any_score = false;

  /// Before any key. A sink is a logit that takes its share of the weight and has no value.
  Tiles start(const std::vector<Dim>& rows, const Dim& columns, const std::optional<Tile>& sink) const;
  /// After one more tile of keys. The weights are rounded to `type` for their product with the values,
  /// which are read as late as that, to spare registers.
  Tiles step(const Tiles& state, const Tile& scores, const std::function<Tile()>& values, const Dim& keys,
             Scalar type) const;
  /// The last state, with NaN for each row whose scores were too large.
  Tiles checked(const Tiles& state, const Tiles& start) const;
  /// One state for all those along `parts`, each of which has seen other keys. Their peaks are logits.
  static Tiles joined(const Tiles& states, const Dim& parts);
  /// The mean times `factor`. It is zero for a row that has seen no key.
  static Tile mean(const Tiles& state, const Operand& factor);
};

}  // namespace swell::kernels
