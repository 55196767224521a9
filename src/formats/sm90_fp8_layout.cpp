// sm90_native_fp8: the same chunks, with words that a table of bytes turns into the operand of an 8-bit
// product.
#include <algorithm>
#include <cmath>

#include "formats/sm90_blocks.h"
#include "formats/sm90_layout.h"
#include "support/error.h"

namespace swell {
namespace {

// A block's byte d means that a code c is the e4m3 number c * 2^(d - kTableShift). From d = 0 to kWidestSpan
// those are all normal.
constexpr int kWidestSpan = 11, kTableShift = 5, kScaleBias = 127, kNanScale = 255;

/// Where the code of a block's element k lies.
struct CodePlace {
  CodePlace(const BlockPlace& block, int k)
      : word(block.first_word + block.first_slot + k % 16 / 4 * 4),
        magnitude_bit(k / 16 * 16 + k % 4 * 4),
        sign_bit(k % 4 * 8 + 7 - k / 16 * 4) {}

  std::int64_t word;
  int magnitude_bit, sign_bit;
};

/// The least and the largest scale bytes of a row's blocks that hold a number or a NaN.
std::pair<int, int> scale_range(const PackedMatrix& row_major, std::int64_t row) {
  const std::span<const std::uint8_t> scales = scales_of_row(row_major, row);
  int least = kNanScale, largest = kWidestSpan;
  for (std::int64_t block = 0; block < std::ssize(scales); ++block) {
    if (scales[block] != kNanScale && is_all_zeros(row_major, row * std::ssize(scales) + block)) continue;
    least = std::min<int>(least, scales[block]);
    largest = std::max<int>(largest, scales[block]);
  }
  return {least, largest};
}

float factor_of(int base) { return std::ldexp(1.0F, base + kTableShift - kScaleBias); }

}  // namespace

std::optional<std::string> sm90_native_fp8_obstacle(const PackedMatrix& row_major) {
  for (std::int64_t row = 0; row < row_major.rows() && row_major.columns() > 0; ++row) {
    const auto [least, largest] = scale_range(row_major, row);
    if (largest == kNanScale) return fmt::format("row {} has a NaN scale", row);
    if (largest - least > kWidestSpan) {
      return fmt::format("row {} has the scale bytes {} and {}, which may be at most {} apart", row, least,
                         largest, kWidestSpan);
    }
  }
  return std::nullopt;
}

PackedMatrix pack_sm90_fp8(const PackedMatrix& row_major) {
  if (const auto obstacle = sm90_native_fp8_obstacle(row_major))
    fail("the sm90_native_fp8 layout cannot hold this matrix: {}; use native", *obstacle);
  const Packing packing = {row_major.packing().format, DataLayout::sm90_native_fp8};
  std::vector<Array> arrays = zeroed_parts(packing, row_major.rows(), row_major.columns());
  std::vector<int> bases(row_major.rows());
  for (std::int64_t row = 0; row < row_major.rows(); ++row) {
    bases[row] = scale_range(row_major, row).second - kWidestSpan;
    arrays[1].as<float>()[row] = factor_of(bases[row]);
  }
  const auto codes = row_major.part(kDataSuffix).as<std::uint8_t>();
  const auto scales = row_major.part(kScaleSuffix).as<std::uint8_t>();
  const auto words = arrays[0].as<std::uint32_t>();
  const auto bytes = arrays[0].as<std::uint8_t>();
  for_each_block(row_major, [&](std::int64_t row, std::int64_t block, BlockPlace place) {
    for (int k = 0; k < kMxBlockElements; ++k) {
      const std::uint32_t code = codes[block * kMxfp4BlockBytes + k / 2] >> (k % 2 * 4);
      const CodePlace at(place, k);
      words[at.word] |= (code & 7) << at.magnitude_bit | (code >> 3 & 1) << at.sign_bit;
    }
    // It wraps for a block of zeros, whose table does not matter.
    bytes[place.scale_byte] = static_cast<std::uint8_t>(scales[block] - bases[row]);
  });
  return {packing, row_major.rows(), row_major.columns(), std::move(arrays)};
}

PackedMatrix unpack_sm90_fp8(const PackedMatrix& packed) {
  const Packing packing = {packed.packing().format};
  std::vector<Array> arrays = zeroed_parts(packing, packed.rows(), packed.columns());
  std::vector<int> bases;
  for (const float factor : packed.part(kRowScaleSuffix).as<float>()) {
    const int base = std::isnormal(factor) ? std::ilogb(factor) + kScaleBias - kTableShift : -1;
    if (base < 0 || base + kWidestSpan >= kNanScale || factor != factor_of(base)) {
      fail("row {} of an sm90_native_fp8 matrix has the factor {}, which packing never gives; pack it again",
           bases.size(), factor);
    }
    bases.push_back(base);
  }
  const auto words = packed.part(kDataSuffix).as<std::uint32_t>();
  const auto bytes = packed.part(kDataSuffix).as<std::uint8_t>();
  const auto codes = arrays[0].as<std::uint8_t>();
  const auto scales = arrays[1].as<std::uint8_t>();
  for_each_block(packed, [&](std::int64_t row, std::int64_t block, BlockPlace place) {
    for (int k = 0; k < kMxBlockElements; ++k) {
      const CodePlace at(place, k);
      const std::uint32_t code =
          (words[at.word] >> at.magnitude_bit & 7) | (words[at.word] >> at.sign_bit & 1) << 3;
      codes[block * kMxfp4BlockBytes + k / 2] |= code << (k % 2 * 4);
    }
    scales[block] = static_cast<std::uint8_t>(bytes[place.scale_byte] + bases[row]);
  });
  return {packing, packed.rows(), packed.columns(), std::move(arrays)};
}

}  // namespace swell
