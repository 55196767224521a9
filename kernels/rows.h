#pragma once

#include "definition.h"
#include "row.h"

// What the kernels on rows share: each makes "y" of "x" [..., N], as plain numbers or quantized.

namespace swell::kernels {

struct RowWork {
  std::string name;
  /// Declares the kernel's inputs, and gives y as f32.
  std::function<Row::Values(KernelBuilder&, const Row&)> body;
  Arguments inputs;
  /// Whether the body sums over whole rows.
  bool reduces = true;
  /// Those of the inputs' dimensions that stay out of the code, besides M.
  std::vector<Dim> dynamic;
  /// Whether y is x, and so needs no rounding.
  bool only_copies = false;
};

/// Plans the work, and the quantizer if y is packed.
void plan_rows(const Call& call, Plan& plan, const RowWork& work);

/// The work that gives x itself.
RowWork copying(const ArrayView& x);

/// Checks x and the settings, and gives y: quantized if there is a format, else of x's type.
NamedTensors row_outputs(const Call& call);

/// Fills in the settings, the tolerance, and what of the rest is left out.
Definition on_rows(Definition definition);

/// An example of x's type.
Example row_example(const Call& call, const std::string& name, const Shape& shape);

/// The kernels that fill a packed matrix write none of its padding.
void zero_padded_parts(Plan& plan, const TensorView& matrix);

/// Plans to lay out a row-major matrix as `to` is packed.
void plan_packing(Plan& plan, const TensorView& from, const TensorView& to);

}  // namespace swell::kernels
