#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dice.h"
#include "swell/swell.h"

namespace swell::test {

/// Where an array lies in a larger buffer, in elements.
struct Placement {
  std::int64_t offset = 0;
  std::vector<std::int64_t> strides;
};

/// A tensor of a trial. An output has the contents that it starts from.
struct Stored {
  /// One letter for each dimension.
  std::string dims;
  Shape shape;
  std::vector<Array> parts;
  std::optional<Packing> packing;
  bool is_output = false;
  /// One for each part.
  std::vector<Placement> placements;
};

using StoredTensors = std::map<std::string, Stored>;

/// One random case: something to run, and its tensors. Its results are the same in any order of sums.
struct Trial {
  /// The kernel and the schedule, or the settings.
  std::function<std::string()> describe;
  StoredTensors tensors;
  /// Compiles for a device, and gives what runs the code. The reference gets the plainest options.
  std::function<std::function<void()>(const Device&, const Arguments&, bool is_reference)> prepare;
  /// False where the library chose everything itself.
  bool may_refuse = true;
};

/// One of the trials below, for the device of that name, with its tensors in any places.
Trial random_trial(Dice& dice, const std::string& device);

/// A legal kernel that nobody would write: products, reductions, gathers, shared tensors and atomics inside
/// nested loops and branches.
Trial random_body(Dice& dice, const std::string& device);
/// Arithmetic on any bits in every type, on scalars and on lanes, through loops, branches, masks and atomics.
Trial random_arithmetic(Dice& dice, const std::string& device);
/// The library's gemm kernel, in any formats, under a random schedule.
Trial random_gemm(Dice& dice, const std::string& device);
/// One or two such products with a prologue and an epilogue.
Trial random_layer(Dice& dice, const std::string& device);
/// A product whose result is the operand of another, as in attention.
Trial random_chain(Dice& dice, const std::string& device);
/// `Gemm` and the operator `quantize`, with their own schedules.
Trial random_gemm_call(Dice& dice, const std::string& device);
Trial random_quantize_call(Dice& dice, const std::string& device);

/// Gives each array of a trial its placement.
Trial placed_at_random(Dice& dice, Trial trial);

/// All that a person needs to write the case as a test.
std::string to_string(const Trial& trial);

}  // namespace swell::test
