#pragma once

#include <optional>

#include "definition.h"
#include "running_softmax.h"

// What `attention` and `paged_attention` have in common.

namespace swell::kernels {

/// Sums of a length, a window and a tile then fit 32 bits.
inline constexpr std::int64_t kLongestSequence = std::int64_t{1} << 28;

/// What a call asks for, but for its batch and its lengths.
struct AttentionProblem {
  Scalar q = bf16, k = bf16, v = bf16, out = bf16;
  /// Query heads in all and for each key head, and the sizes of a head's keys and values.
  std::int64_t heads = 1, group = 1, key_size = 0, value_size = 0;
  /// Of each product of a query and a key.
  double scale = 1;
  /// If not 0, a query sees only keys that are fewer than so many places from its own.
  std::int64_t window = 0;
  std::optional<Scalar> sinks;
  bool q_scale = false, k_scale = false, v_scale = false;

  /// The type in which weights meet values.
  Scalar weights() const { return v == f16 || (byte_size(v) == 1 && out == f16) ? f16 : bf16; }
};

/// The settings that both kernels take, and those that shape made-up inputs.
std::vector<Setting> attention_settings();

/// Checks what does not depend on the order of the axes. `head_axis` is q's, and `key_head_axis` k's and v's.
AttentionProblem attention_problem(const Call& call, int head_axis, int key_head_axis);

/// Adds the sinks and the scales of a call, if it has them, to a launch's tensors.
void add_small_inputs(const Call& call, Arguments& tensors);

/// Ends `examples` with the sinks and scales that the setting `with` asks for, and refuses names that are
/// left.
void add_small_examples(const Call& call, std::int64_t heads, std::vector<Example>& examples);
bool is_asked_for(const Call& call, const std::string& input);

Tolerance attention_tolerance(const Call& call);

/// Declares and reads the sinks and the scales of the kernel that is being traced.
class Logits {
 public:
  /// `head` is each row's. With `are_changed`, the caller does more with the scores than hide some.
  Logits(KernelBuilder& kernel, const AttentionProblem& problem, const Index& head, bool are_changed);

  /// The scores that `softmax` takes. With `are_changed` they are the logits themselves.
  Tile scores(const Tile& products) const;
  RunningSoftmax softmax() const { return {select(waits_, factor_, 1), are_changed_}; }
  const std::optional<Tile>& sink() const { return sink_; }
  const Tile& value_scale() const { return value_scale_; }

 private:
  bool are_changed_;
  /// What makes a product a logit, and whether that can wait until the exponent is taken, where it is free.
  Tile factor_, waits_;
  Tile value_scale_;
  std::optional<Tile> sink_;
};

}  // namespace swell::kernels
