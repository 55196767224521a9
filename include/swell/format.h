#pragma once

#include <cstdint>

namespace swell {

/// How the numbers of a matrix are represented.
enum class Format : std::uint8_t { bf16, f16, f32, mxfp4 };

/// Where the bytes of a matrix's data lie. docs/formats.md has the formulas.
enum class DataLayout : std::uint8_t {
  row_major,
  shuffled,
  k_major,
  /// MXFP4 as sm_90a's tensor cores take it, with each row's scales relative to a factor of its own.
  sm90_native,
  /// The same with the scale bytes unchanged: slower, and right for any scales.
  sm90_native_wide,
};

/// Where the scales of a block format lie. The native data layouts hold their own and ignore this.
enum class ScaleLayout : std::uint8_t { row_major, shuffled };

/// All that a kernel must know about how a matrix is stored.
struct Packing {
  Format format = Format::bf16;
  DataLayout layout = DataLayout::row_major;
  ScaleLayout scale_layout = ScaleLayout::row_major;

  bool operator==(const Packing&) const = default;
};

}  // namespace swell
