#pragma once

#include "row.h"

// The quantizer, as the end of any kernel on rows. It gives the bytes of the host's.

namespace swell::kernels {

/// An output, and where in it each element of a tile goes.
struct Destination {
  Tensor tensor;
  std::function<std::vector<At>()> at;

  void fill(const Tile& value) const { write(tensor, value, {.at = at()}); }
};

/// These declare the output "y", for a byte of each element of the row's tiles, and "y_scale", for one of
/// each group. The shuffled layouts count their blocks of rows by the dimensions A and P.
Destination data_of(KernelBuilder& kernel, const Row& row, Scalar type, DataLayout layout);
Destination mx_scales_of(KernelBuilder& kernel, ScaleLayout layout);

/// The groups and phases that a packing needs.
RowShape row_shape_for(const Packing& packing);

/// Declares the outputs "y" and, if there are scales, "y_scale", as the parts of a matrix in `packing`, and
/// fills all but their padding. `values` are f32 numbers that `type` holds exactly. Under the scaling
/// `tensor` it also declares the input "largest", u32 [1], which `write_largest` has filled.
void write_quantized(KernelBuilder& kernel, const Row& row, const Row::Values& values, Scalar type,
                     const Packing& packing, ScaleRule rule);

/// Raises the output "largest" to the bits of the values' largest finite magnitude.
void write_largest(KernelBuilder& kernel, const Row& row, const Row::Values& values);

}  // namespace swell::kernels
