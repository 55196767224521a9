#pragma once

#include <string>

#include "swell/gemm.h"

// How gemm's settings and its tensors decide the packings of a and b.

namespace swell::kernels {

/// The packings that the settings give when there are no tensors to look at. Formats default to bf16.
Packing a_packing(const GemmSettings& settings);
Packing b_packing(const GemmSettings& settings, const std::string& target);

/// The packing of the operand `name` as a call passes it.
Packing packing_of(const std::string& name, const TensorView& matrix);

/// Refuses operands that gemm cannot multiply, or that contradict a setting.
void check_operands(const GemmSettings& settings, const Packing& a, const Packing& b, Scalar c);

}  // namespace swell::kernels
