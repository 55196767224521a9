#include "formats/sm90_layout.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/sm90_blocks.h"
#include "support/error.h"

namespace swell {
namespace {

// sm90_native stores s + kScaleOffset - shift. The offset undoes the 2^-126 that a code has when its bits
// are read as a bf16, and a row's shift keeps the sum below NaN's byte.
constexpr int kScaleOffset = 126;
constexpr int kLargestUnshiftedScale = 128;
constexpr int kLargestScale = 144;
// Below this, a code times its shifted scale would lose bits as a bf16 subnormal.
constexpr int kSmallestShiftedScale = -5;

/// A mask or a code in both halves of a word.
constexpr std::uint32_t both_halves(std::uint32_t bits) { return bits << 16 | bits; }

/// The bits that a byte's two codes take in `slot` of a word: the low nibble's in the low half.
std::uint32_t place_codes(std::uint32_t byte, int slot) {
  const std::uint32_t codes = (byte | byte << 12) & both_halves(0xF);
  const std::uint32_t signs = codes & both_halves(8);
  if (slot < 3) return signs << (12 - 3 * slot) | (codes & both_halves(7)) << (6 - 3 * slot);
  return signs << 10 | (codes & both_halves(6)) << 9 | (codes & both_halves(1)) << 14;
}

std::uint8_t extract_codes(std::uint32_t word, int slot) {
  const std::uint32_t codes =
      slot < 3 ? (word >> (12 - 3 * slot) & both_halves(8)) | (word >> (6 - 3 * slot) & both_halves(7))
               : (word >> 10 & both_halves(8)) | (word >> 9 & both_halves(6)) | (word >> 14 & both_halves(1));
  return static_cast<std::uint8_t>(codes | codes >> 12);
}

int row_shift(std::span<const std::uint8_t> scales) {
  int largest = kLargestUnshiftedScale;
  for (const int scale : scales) largest = std::max(largest, scale);
  return largest - kLargestUnshiftedScale;
}

/// What sm90_native added to each row's scale bytes.
std::vector<int> stored_scale_offsets(const PackedMatrix& packed) {
  std::vector<int> offsets;
  for (const float factor : packed.part(kRowScaleSuffix).as<float>()) {
    const int shift = std::ilogb(factor);
    if (shift < 0 || shift > kLargestScale - kLargestUnshiftedScale || factor != std::ldexp(1.0F, shift)) {
      fail("row {} of an sm90_native matrix has the factor {}, which packing never gives; pack it again",
           offsets.size(), factor);
    }
    offsets.push_back(kScaleOffset - shift);
  }
  return offsets;
}

}  // namespace

std::optional<std::string> sm90_native_obstacle(const PackedMatrix& row_major) {
  for (std::int64_t row = 0; row < row_major.rows() && row_major.columns() > 0; ++row) {
    const std::span<const std::uint8_t> scales = scales_of_row(row_major, row);
    const int shift = row_shift(scales);
    const int largest = kLargestUnshiftedScale + shift;
    if (largest > kLargestScale) {
      return fmt::format("row {} has the scale byte {}, and the limit is {}", row, largest, kLargestScale);
    }
    for (std::int64_t block = 0; block < std::ssize(scales); ++block) {
      if (scales[block] - shift >= kSmallestShiftedScale) continue;
      if (is_all_zeros(row_major, row * std::ssize(scales) + block)) continue;
      return fmt::format("row {} has the scale bytes {} and {}, which may be at most {} apart", row,
                         scales[block], largest, kLargestUnshiftedScale - kSmallestShiftedScale);
    }
  }
  return std::nullopt;
}

PackedMatrix pack_sm90(const PackedMatrix& row_major, DataLayout layout) {
  if (layout == DataLayout::sm90_native_fp8) return pack_sm90_fp8(row_major);
  const Packing packing = {row_major.packing().format, layout};
  std::vector<Array> arrays = zeroed_parts(packing, row_major.rows(), row_major.columns());
  std::vector<int> scale_offsets;
  if (layout == DataLayout::sm90_native) {
    if (const auto obstacle = sm90_native_obstacle(row_major)) {
      fail("the sm90_native layout cannot hold this matrix: {}; use native or sm90_native_wide", *obstacle);
    }
    for (std::int64_t row = 0; row < row_major.rows(); ++row) {
      const int shift = row_shift(scales_of_row(row_major, row));
      arrays[1].as<float>()[row] = std::ldexp(1.0F, shift);
      scale_offsets.push_back(kScaleOffset - shift);
    }
  }

  const auto codes = row_major.part(kDataSuffix).as<std::uint8_t>();
  const auto scales = row_major.part(kScaleSuffix).as<std::uint8_t>();
  const auto words = arrays[0].as<std::uint32_t>();
  const auto bytes = arrays[0].as<std::uint8_t>();
  for_each_block(row_major, [&](std::int64_t row, std::int64_t block, BlockPlace place) {
    for (int k = 0; k < kMxfp4BlockBytes; ++k) {
      words[place.word(k)] |= place_codes(codes[block * kMxfp4BlockBytes + k], place.slot(k));
    }
    bytes[place.scale_byte] = scales[block] + (scale_offsets.empty() ? 0 : scale_offsets[row]);
  });
  return {packing, row_major.rows(), row_major.columns(), std::move(arrays)};
}

PackedMatrix unpack_sm90(const PackedMatrix& packed) {
  if (packed.packing().layout == DataLayout::sm90_native_fp8) return unpack_sm90_fp8(packed);
  const Packing packing = {packed.packing().format};
  std::vector<Array> arrays = zeroed_parts(packing, packed.rows(), packed.columns());
  const bool is_shifted = packed.packing().layout == DataLayout::sm90_native;
  const std::vector<int> scale_offsets = is_shifted ? stored_scale_offsets(packed) : std::vector<int>();

  const auto words = packed.part(kDataSuffix).as<std::uint32_t>();
  const auto bytes = packed.part(kDataSuffix).as<std::uint8_t>();
  const auto codes = arrays[0].as<std::uint8_t>();
  const auto scales = arrays[1].as<std::uint8_t>();
  for_each_block(packed, [&](std::int64_t row, std::int64_t block, BlockPlace place) {
    for (int k = 0; k < kMxfp4BlockBytes; ++k) {
      codes[block * kMxfp4BlockBytes + k] = extract_codes(words[place.word(k)], place.slot(k));
    }
    const int scale = bytes[place.scale_byte] - (is_shifted ? scale_offsets[row] : 0);
    if (scale < 0) {
      fail("row {} of an sm90_native matrix has the scale byte {}, which packing never gives; pack it again",
           row, bytes[place.scale_byte]);
    }
    scales[block] = scale;
  });
  return {packing, packed.rows(), packed.columns(), std::move(arrays)};
}

}  // namespace swell
