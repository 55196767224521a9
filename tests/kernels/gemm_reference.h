#pragma once

#include <cstdint>
#include <vector>

#include "swell/swell.h"

namespace swell::test {

/// A matrix, and the numbers that it holds, worked out here from the formats' definitions.
struct KnownMatrix {
  PackedMatrix matrix;
  std::vector<double> values;
};

/// Row-major and signed, with scales that differ from block to block, and so few digits that sums of
/// thousands of products are exact in f32.
KnownMatrix exact_matrix(Format format, std::int64_t rows, std::int64_t columns, std::uint32_t seed,
                         Scaling scaling = Scaling::none);

/// Row-major MXFP4 with one byte of data and one scale byte everywhere.
PackedMatrix uniform_mxfp4(std::int64_t rows, std::int64_t columns, std::uint8_t data, std::uint8_t scale);

/// The number that element `k` of a row of row-major MXFP4 means.
double mxfp4_value(const PackedMatrix& matrix, std::int64_t row, std::int64_t k);

/// a * b^T in float64, rounded once to `type`.
Array product_of(const KnownMatrix& a, const KnownMatrix& b, Scalar type);

/// An array of one value, and one whose bytes are all 0xFF: NaN in every float type.
Array filled(Scalar type, const Shape& shape, double value);
Array all_nan(Scalar type, const Shape& shape);

}  // namespace swell::test
