#pragma once

#include "swell/swell.h"

// A kernel that is small enough for tests of launches to be about nothing else.

namespace swell::test {

inline const Dim M("M"), N("N");

/// y[M, N] = 2 x[M, N], in f32.
inline Kernel doubling(const OutputOptions& options = {}) {
  KernelBuilder kernel("doubling");
  const Tensor x = kernel.input("x", f32, {M, N});
  const Tensor y = kernel.output("y", f32, {M, N}, options);
  write(y, read(x) * 2);
  return kernel.finish();
}

inline Schedule small_tiles() { return Schedule().tile({{M, 4}, {N, 32}}); }

/// 0, 1, 2 and so on.
inline Array counting(const Shape& shape) {
  Array array(f32, shape);
  float next = 0;
  for (float& number : array.as<float>()) number = next++;
  return array;
}

/// A view that starts `offset` elements into an f32 array.
inline ArrayView slice(const Array& array, std::int64_t offset, const Shape& shape,
                       const Shape& strides = {}) {
  return {static_cast<float*>(array.view().data) + offset, f32, shape, strides};
}

}  // namespace swell::test
