#pragma once

#include <memory>

#include "swell/compile.h"
#include "swell/quantize.h"

// The library's kernels between wide floats and narrow formats, for tensors in a device's memory. Both
// classes compile once for each row length, whatever the number of rows, and are safe to use from several
// threads.

namespace swell {

/// Gives the bytes that `quantize` gives on the host.
class Quantizer {
 public:
  /// The MX formats and 8-bit floats, in every layout but sm90_native and sm90_native_fp8, which do not hold
  /// all numbers.
  static bool supports(const Packing& packing);

  Quantizer(const Device& device, const Packing& packing, ScaleRule rule = ScaleRule::floor);

  /// Starts to fill the data and the scales of `result` from a matrix of f16, bf16 or f32.
  void launch(const ArrayView& matrix, const TensorView& result, Stream stream = {}) const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

/// Decodes a matrix in any packing, through f32.
class Dequantizer {
 public:
  explicit Dequantizer(const Device& device);

  /// Starts to fill `result`, which is of f16, bf16 or f32.
  void launch(const TensorView& matrix, const ArrayView& result, Stream stream = {}) const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

}  // namespace swell
