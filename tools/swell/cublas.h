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

}  // namespace swell::cli
