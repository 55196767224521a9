#pragma once

#include "data.h"

// Random schedules for kernels along M, N and K, and perhaps a batch B.

namespace swell::test {

/// What a schedule must know of a kernel, so that most are accepted and all are exact.
struct Outline {
  /// A dimension other than B, M, N and K is one whole tile.
  Sizes sizes;
  StoredTensors tensors;
  std::vector<std::string> named;
  /// Without them, any tile and any number of waves will do.
  bool has_products = true;
  /// Whether it has one loop over K, which carries only sums.
  bool has_one_sum = false;
  /// Whether the parts of that sum can be added into the outputs, exactly.
  bool is_linear = false;
};

/// The kernel with some sizes dynamic, under a schedule that mostly suits the device's matrix instructions
/// and has any mixture of its other directives.
Trial under_random_schedule(Dice& dice, const std::string& device, const Kernel& kernel, Outline outline);

/// How many pieces a schedule makes along each dimension that it divides or cuts.
using PieceCounts = std::map<char, int>;

/// For AMD's chips. Copies and reads mostly come before the products, so that many orders can be made right.
std::vector<std::vector<Work>> random_phases(Dice& dice, const Outline& outline,
                                             const std::map<std::string, Staging>& staged,
                                             const PieceCounts& pieces);

}  // namespace swell::test
