#pragma once

#include <functional>

#include "swell/device.h"

namespace swell::cli {

/// Starts c[M, N] = a[M, K] * b[N, K]^T.
using GemmCall =
    std::function<void(const DeviceTensor& a, const DeviceTensor& b, const DeviceTensor& c, Stream)>;

/// Loads cuBLAS 13 or 12, the peer of `bench`, for the device `cuda`. Empty if it is not installed.
/// a and b are both bf16 or both f16, and c is of that type or f32. Calls share a workspace, so only one
/// may run at a time.
GemmCall load_cublas(const Device& device);

/// The same for row-major matrices of 8-bit floats with the sizes and packings of `a` and `b`, through
/// cuBLASLt. Empty also if it has no such product. A call's operands have `cublas_scales` as their second
/// parts.
GemmCall load_cublas_fp8(const Device& device, const TensorView& a, const TensorView& b, Scalar c_type,
                         bool fast);

/// A matrix's f32 scales, as cuBLASLt wants them.
Array cublas_scales(const PackedMatrix& matrix);

}  // namespace swell::cli
