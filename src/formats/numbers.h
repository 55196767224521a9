#pragma once

#include <cstdint>

#include "swell/scalar.h"

namespace swell {

/// The number that `bits` mean in `type`. Exact, but for 64-bit integers beyond 2^53.
/// Bits above the type's width are ignored.
double decode_number(Scalar type, std::uint64_t bits);

/// The bits of the `type` nearest to `value`, ties to even, rounded once. `type` is a float type.
/// Too large a value becomes an infinity in 16 bits or more, and the largest finite one in 8 bits.
std::uint64_t encode_float(Scalar type, double value);

}  // namespace swell
