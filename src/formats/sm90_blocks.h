#pragma once

#include <algorithm>

#include "formats/parts.h"
#include "support/sizes.h"
#include "support/threads.h"
#include "swell/packed.h"

// The chunks that sm_90a's layouts of MXFP4 have in common.

namespace swell {

inline constexpr std::int64_t kChunkWords = kChunkLines * kLineWords;
inline constexpr std::int64_t kCodeWords = kChunkWords - kLineWords;
inline constexpr std::int64_t kChunkBlocks = kChunkColumns / kMxBlockElements;

/// Where one block of one row lies in the packed data.
struct BlockPlace {
  std::int64_t first_word;
  int first_slot;
  std::int64_t scale_byte;

  /// The word and the slot of the block's byte `k`, in the layouts for 16-bit products.
  std::int64_t word(int k) const { return first_word + k % 4 * 4 + k / 8; }
  int slot(int k) const { return first_slot + k % 8 / 4 * 2; }
};

/// Calls `visit(row, block, place)` for every block; `block` counts through the whole matrix.
/// Rows that share words go to one thread.
template <class Visit>
void for_each_block(const PackedMatrix& matrix, Visit visit) {
  const std::int64_t row_blocks = matrix.columns() / kMxBlockElements;
  const std::int64_t row_chunks = ceil_div(row_blocks, kChunkBlocks);
  if (row_blocks == 0) return;
  parallel_for_ranges(matrix.rows(), kChunkRows, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t n = row - begin;
      const int slot = static_cast<int>(n % 16 / 8);
      for (std::int64_t block = 0; block < row_blocks; ++block) {
        const std::int64_t chunk_word = (row / kChunkRows * row_chunks + block / kChunkBlocks) * kChunkWords;
        const std::int64_t half = block % kChunkBlocks;
        const std::int64_t scale_word = chunk_word + kCodeWords + n / 16 * 8 + n % 8;
        const BlockPlace place = {chunk_word + n / 16 * 128 + n % 8 * 16 + 2 * half, slot,
                                  4 * scale_word + 2 * slot + half};
        visit(row, row * row_blocks + block, place);
      }
    }
  });
}

inline std::span<const std::uint8_t> scales_of_row(const PackedMatrix& row_major, std::int64_t row) {
  const std::int64_t row_blocks = row_major.columns() / kMxBlockElements;
  return row_major.part(kScaleSuffix).as<std::uint8_t>().subspan(row * row_blocks, row_blocks);
}

inline bool is_all_zeros(const PackedMatrix& row_major, std::int64_t block) {
  const auto bytes =
      row_major.part(kDataSuffix).as<std::uint8_t>().subspan(block * kMxfp4BlockBytes, kMxfp4BlockBytes);
  return std::ranges::all_of(bytes, [](std::uint8_t codes) { return (codes & 0x77) == 0; });
}

}  // namespace swell
