#pragma once

#include <set>

#include "schedule.h"

namespace swell::test {

/// A kernel that is being traced, with the data for each tensor that it declares.
class Draft {
 public:
  Draft(Dice& dice, const std::string& name, const Sizes& sizes);

  /// Tensors along the dimensions with these letters. They hold small numbers unless they are given others.
  Tensor input(Scalar type, const std::string& dims);
  Tensor input(const Array& array, const std::string& dims);
  Tensor input(const Packing& packing, const std::string& dims);
  Tensor output(Scalar type, const std::string& dims);
  Tensor shared(Scalar type, const std::string& dims, const SharedOptions& options);

  /// The same value, which the schedule may stage.
  Tile offer(const Tile& value);

  /// Writes exact f32 sums along M and N in any float type, perhaps scaled by each row's largest.
  void write_rounded(const Tile& sums, const std::string& dims);

  /// Ends the trace, and gives the kernel under a random schedule.
  Trial finish(const std::string& device);

  Outline outline;

 private:
  std::string new_name(const std::string& prefix);

  Dice& dice_;
  KernelBuilder kernel_;
  std::uint32_t seed_;
  std::set<std::string> names_;
};

/// Integers from -3 to 4 that depend on `value`, so that their products' sums stay exact.
Tile made_small(const Tile& value, Scalar type);

}  // namespace swell::test
