#pragma once

#include "trial.h"

// Random sizes, formats and numbers. The numbers are so small that even the H100's short sums are exact.

namespace swell::test {

/// By the letter of each dimension.
using Sizes = std::map<char, std::int64_t>;

/// Mostly a multiple of 8, or of `multiple`; else 0, or without a `multiple` 1 or ragged.
std::int64_t random_size(Dice& dice, int most, int multiple = 1);

/// M, N and K. On a GPU, M and N are at times large enough to give each processor several tiles.
Sizes random_sizes(Dice& dice, const std::string& device, int most_rows, int most_depth, int depth_multiple);

Shape shape_of(const Sizes& sizes, const std::string& dims);
std::vector<Dim> dims_of(const std::string& letters);

/// Two formats that can be multiplied.
std::pair<Format, Format> random_formats(Dice& dice);

/// A format with any scaling and layout of scales, and with its data in any layout or else row-major.
Packing random_packing(Dice& dice, Format format, bool in_any_layout);

/// Signed numbers with distinct scales. Those of the MX formats take `exponents` values.
PackedMatrix random_matrix(const Packing& packing, const Shape& shape, std::uint32_t seed, int exponents = 3);

/// Small integers, signed if the type is.
Array small_numbers(Scalar type, const Shape& shape, std::uint32_t seed);

/// Whether the data and the scales both are.
bool is_row_major(const Packing& packing);

Stored as_input(const std::string& dims, const Array& array);
Stored as_input(const std::string& dims, const PackedMatrix& matrix);
Stored as_output(const std::string& dims, const Array& start);

}  // namespace swell::test
