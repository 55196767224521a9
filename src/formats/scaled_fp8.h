#pragma once

#include "swell/packed.h"

namespace swell {

/// Rounds a matrix of wide floats to an 8-bit float format under f32 scales. `packing` is row-major.
PackedMatrix quantize_scaled_fp8(const ArrayView& matrix, const Packing& packing);

/// The numbers of a row-major matrix of 8-bit floats that has scales, f32 or E8M0, each rounded once.
Array dequantize_scaled_fp8(const PackedMatrix& matrix, Scalar type);

}  // namespace swell
