#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "swell/array.h"
#include "swell/format.h"

// Which arrays hold a packed matrix, and their shapes.

namespace swell {

/// An MX block (OCP Microscaling 1.0): the numbers that share a scale, and the bytes that they take in MXFP4.
inline constexpr std::int64_t kMxBlockElements = 32;
inline constexpr std::int64_t kMxfp4BlockBytes = 16;

/// The side of a block under the scalings `block128` and `row_block128`.
inline constexpr std::int64_t kFp8BlockSize = 128;

/// What a part adds to its tensor's name.
inline constexpr std::string_view kDataSuffix = "";
inline constexpr std::string_view kScaleSuffix = "_scale";
inline constexpr std::string_view kRowScaleSuffix = "_row_scale";

/// Shuffled data lies in squares of 16 rows by 16 bytes, and k-major data in slabs of 128 bytes of K.
inline constexpr std::int64_t kShuffleRows = 16;
inline constexpr std::int64_t kShuffleBytes = 16;
inline constexpr std::int64_t kSlabBytes = 128;

/// Shuffled scales lie in tiles of 32 rows by 8 blocks.
inline constexpr std::int64_t kScaleTileRows = 32;
inline constexpr std::int64_t kScaleTileBlocks = 8;

/// The sm_90a layouts lie in chunks of 64 rows by 64 numbers: 17 lines of 32 words, the last for scales.
inline constexpr std::int64_t kChunkRows = 64;
inline constexpr std::int64_t kChunkColumns = 64;
inline constexpr std::int64_t kChunkLines = 17;
inline constexpr std::int64_t kLineWords = 32;

/// What one part must be.
struct PartSpec {
  std::string_view suffix;
  Scalar type;
  Shape shape;
};

/// The parts of such a matrix, data first. Sizes that the packing cannot hold are an error.
std::vector<PartSpec> part_specs(const Packing& packing, std::int64_t rows, std::int64_t columns);

/// Those parts, full of zeros.
std::vector<Array> zeroed_parts(const Packing& packing, std::int64_t rows, std::int64_t columns);

/// The bytes in one row of row-major data.
std::int64_t row_byte_size(Format format, std::int64_t columns);

/// True for the layouts that keep the scales among the data.
bool is_sm90_layout(DataLayout layout);

/// The same numbers with row-major data and scales.
Packing row_major_of(const Packing& packing);

/// For messages: "a 4 x 64 mxfp4 matrix in the shuffled layout".
std::string describe_matrix(const Packing& packing, std::int64_t rows, std::int64_t columns);

}  // namespace swell
