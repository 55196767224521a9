#pragma once

#include <string>

#include "swell/gemm.h"

// How gemm's settings and its tensors decide the packings of a and b.

namespace swell::kernels {

/// What the settings say of one operand. Its own setting comes before the one for both.
struct OperandSettings {
  /// "a" or "b".
  std::string name;
  std::optional<Format> format;
  std::optional<GemmLayout> layout, own_scale_layout, scale_layout;
  std::optional<Scaling> own_scaling, scaling;
  /// As native_layout takes it.
  int product_bits = 16;

  /// The scales that it has in `stored_as`: none, unless that is an 8-bit float.
  Scaling scaling_in(Format stored_as) const;
};

OperandSettings a_settings(const GemmSettings& settings);
OperandSettings b_settings(const GemmSettings& settings);

/// The packing that the settings give to ordinary numbers on `target`. The format defaults to bf16.
Packing packing_for(const OperandSettings& operand, const std::string& target);

/// The packing of the operand `name` as a call passes it.
Packing packing_of(const std::string& name, const TensorView& matrix);

/// Refuses operands that gemm cannot multiply, or that contradict a setting.
void check_operands(const std::string& target, const GemmSettings& settings, const Packing& a,
                    const Packing& b, Scalar c);

}  // namespace swell::kernels
