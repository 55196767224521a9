#pragma once

#include <cstdint>
#include <vector>

#include "swell/scalar.h"

namespace swell {

/// The sizes of an array's axes, outermost first.
using Shape = std::vector<std::int64_t>;

/// A strided array that someone else owns, in host or device memory.
struct ArrayView {
  void* data = nullptr;
  Scalar type = Scalar::u8;
  Shape shape;
  /// In elements, one for each axis. Empty means dense and row-major.
  std::vector<std::int64_t> strides;
};

}  // namespace swell
