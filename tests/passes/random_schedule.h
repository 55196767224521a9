#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "swell/swell.h"

// Random schedules for kernels along M, N and K, and their check against `cpu`.

namespace swell::test {

/// Random choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint32_t seed) : engine_(seed) {}

  int below(std::size_t count) { return static_cast<int>(engine_() % count); }
  bool one_in(int count) { return below(count) == 0; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }
  int pick(std::initializer_list<int> choices) { return choices.begin()[below(choices.size())]; }

 private:
  std::mt19937 engine_;
};

/// A kernel, its tensors, and what a schedule may stage.
struct Trial {
  Kernel kernel;
  Arguments inputs;
  /// With the contents that they start from.
  std::map<std::string, Array> outputs;
  std::vector<std::string> named;
  /// How far a result may be from `cpu`'s, relative to its size. 0 means bit for bit.
  double tolerance = 0;
  /// Without them, any tile and any number of waves will do.
  bool has_products = true;
  /// Whether it has one loop over K, which carries only sums.
  bool has_one_sum = false;
};

/// Mostly one that suits the tensor cores, with any mixture of the other directives.
Schedule random_schedule(Dice& dice, const Trial& trial);

/// The same for AMD's chips, mostly with phases in a random order.
Schedule random_amd_schedule(Dice& dice, const Trial& trial);

/// Splits K in half of the trials that allow it.
void add_random_split(Dice& dice, Schedule& schedule, const Trial& trial, bool has_clusters);

/// Runs a trial on `device` and on `cpu`, with some sizes dynamic, and expects the same results. Gives the
/// compiled kernel, or nothing if the schedule was refused with a reason.
std::optional<CompiledKernel> try_random_schedule(Dice& dice, const Trial& trial, const Device& device);

/// The same under a given schedule.
std::optional<CompiledKernel> try_schedule(Dice& dice, const Trial& trial, const Schedule& schedule,
                                           const Device& device);

}  // namespace swell::test
