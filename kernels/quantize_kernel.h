#pragma once

#include "swell/swell.h"

// Each takes "x" [M, G, E]: rows, the groups of a row that share a scale, and the elements of a group.
// It writes "data" and "scales" [M, G].

namespace swell::kernels {

/// E is 32. "data" is u8 [M, G, B], with B the bytes of a block.
Kernel quantize_mx_kernel(Scalar type, Format format, ScaleRule rule);

/// "data" is u8 [M, G, E], and the scales are f32.
Kernel quantize_e4m3_kernel(Scalar type);

/// "result" [N, K] gets the numbers of "matrix".
Kernel dequantize_kernel(const Packing& packing, Scalar type);

}  // namespace swell::kernels
