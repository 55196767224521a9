#pragma once

#include <optional>
#include <string>

#include "swell/packed.h"

// MXFP4 arranged for sm_90a. A thread loads the words of its own tensor-core operand, and each code's bits
// lie where a shift and a mask turn a word into two bf16. docs/formats.md has the formulas.

namespace swell {

/// Why sm90_native cannot hold this row-major MXFP4 matrix, or nothing if it can.
std::optional<std::string> sm90_native_obstacle(const PackedMatrix& row_major);

/// The same for sm90_native_fp8.
std::optional<std::string> sm90_native_fp8_obstacle(const PackedMatrix& row_major);

/// A row-major matrix in any of the three layouts.
PackedMatrix pack_sm90(const PackedMatrix& row_major, DataLayout layout);

/// The inverse.
PackedMatrix unpack_sm90(const PackedMatrix& packed);

/// What those two do for sm90_native_fp8.
PackedMatrix pack_sm90_fp8(const PackedMatrix& row_major);
PackedMatrix unpack_sm90_fp8(const PackedMatrix& packed);

}  // namespace swell
