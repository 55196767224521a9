#pragma once

#include <cstdint>

#include "swell/packed.h"

namespace swell::test {

/// An array of random bytes.
Array random_bytes(Scalar type, Shape shape, std::uint32_t seed);

/// Row-major MXFP4 with random codes, and random scale bytes from `lowest_scale` to `highest_scale`.
PackedMatrix random_mxfp4(std::int64_t rows, std::int64_t columns, std::uint32_t seed, int lowest_scale,
                          int highest_scale);

}  // namespace swell::test
