#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "swell/array.h"
#include "swell/format.h"
#include "swell/packed.h"

namespace swell {

/// What a launch passes for one tensor. It owns no memory.
struct TensorView {
  /// A plain tensor.
  TensorView(const ArrayView& array);
  TensorView(const Array& array);
  /// A matrix in one of the built-in formats.
  TensorView(const PackedMatrix& matrix);
  /// An encoded tensor of the given sizes, with one array for each of its encoding's parts.
  TensorView(Shape sizes, std::vector<ArrayView> arrays, std::optional<Packing> stored_as = {});

  /// The sizes in numbers, whatever holds them.
  Shape shape;
  std::vector<ArrayView> parts;
  /// Set for a matrix in a built-in format.
  std::optional<Packing> packing;
};

/// A launch's tensors, by the names that the kernel gave them.
using Arguments = std::map<std::string, TensorView>;

}  // namespace swell
