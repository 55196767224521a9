#pragma once

#include <optional>
#include <string>
#include <vector>

#include "definition.h"

// What `grouped_gemm` and `moe` share: stacks of experts, and the settings that describe them.

namespace swell::kernels {

/// What becomes of a product's sums. All but `none` join two rows of the weights, a gate and an up row.
struct Gating {
  enum class Activation : std::uint8_t { none, silu, clamped };

  Activation activation = Activation::none;
  /// Gate and up rows alternate. Otherwise the first half of an expert's rows are the gates.
  bool is_interleaved = false;
  double alpha = 0, limit = 0;

  bool is_gated() const { return activation != Activation::none; }
  /// Whether gates and up rows have a product each.
  bool has_halves() const { return is_gated() && !is_interleaved; }
};

/// Weights [experts, rows, depth], and all that goes with them.
struct Stack {
  TensorView weights;
  Packing packing;
  std::optional<ArrayView> bias;
  Gating gating;
  std::int64_t experts, rows, depth;

  /// The width of the result.
  std::int64_t columns() const { return gating.is_gated() ? rows / 2 : rows; }
};

/// The call's tensor `name`, and `bias` if it has that. Refuses what is no such stack.
Stack stack_of(const Call& call, const std::string& name, const std::string& bias, const Gating& gating);

/// The settings of both kernels. The first of `activations` is the default.
std::vector<Setting> expert_settings(const std::vector<std::string>& activations);
Gating gating_of(const Settings& settings);

/// Adds a stack for a command to make up, in the format that the settings name, and its bias if they ask for
/// one.
void add_example_stack(const Call& call, std::vector<Example>& examples, const std::string& name,
                       const std::string& bias, const Shape& shape);
/// Of multiplying so many rows by these stacks.
Cost product_cost(const Call& call, std::int64_t rows, const std::vector<std::string>& stacks);
/// `matrix` in the target's fastest layout.
PackedMatrix pack_stack(const Call& call, const std::string& input, const PackedMatrix& matrix);

}  // namespace swell::kernels
