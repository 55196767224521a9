#pragma once

#include <cstdint>
#include <string_view>

#include "swell/scalar.h"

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

/// The enumerator's spelling, as "mxfp4" or "k_major".
std::string_view to_string(Format format);
std::string_view to_string(DataLayout layout);
std::string_view to_string(ScaleLayout layout);

/// The enumerator with this spelling. Any other name is an error that lists the choices.
Format parse_format(std::string_view name);
DataLayout parse_data_layout(std::string_view name);
ScaleLayout parse_scale_layout(std::string_view name);

/// The element type of a row-major array in this format: u8 for MXFP4, with two numbers in each.
Scalar storage_type(Format format);

}  // namespace swell
