#pragma once

#include <cstdint>
#include <string_view>

#include "swell/scalar.h"

namespace swell {

/// How the numbers of a matrix are represented. `mxfp8` is e4m3 with an E8M0 scale for each 32 numbers.
enum class Format : std::uint8_t { bf16, f16, f32, mxfp4, e4m3, e5m2, e4m3fnuz, mxfp8 };

/// The f32 factors by which a matrix of e4m3, e5m2 or e4m3fnuz is multiplied.
enum class Scaling : std::uint8_t {
  none,
  tensor,        ///< One: [1].
  row,           ///< One for each row: [rows].
  row_block128,  ///< One for each 128 numbers of a row: [rows, ceil(K / 128)].
  block128,      ///< One for each square of 128 x 128: [ceil(rows / 128), ceil(K / 128)].
};

/// Where the bytes of a matrix's data lie. docs/formats.md has the formulas.
enum class DataLayout : std::uint8_t {
  row_major,
  shuffled,
  k_major,
  /// MXFP4 as sm_90a's tensor cores take it, with each row's scales relative to a factor of its own.
  sm90_native,
  /// The same with the scale bytes unchanged: slower, and right for any scales.
  sm90_native_wide,
  /// For its 8-bit products: MXFP4 that decodes to e4m3, for rows whose scale bytes are at most 11 apart.
  sm90_native_fp8,
};

/// Where the scales of an MX format lie. The native data layouts hold their own and ignore this.
enum class ScaleLayout : std::uint8_t { row_major, shuffled };

/// All that a kernel must know about how a matrix is stored.
struct Packing {
  Format format = Format::bf16;
  DataLayout layout = DataLayout::row_major;
  ScaleLayout scale_layout = ScaleLayout::row_major;
  Scaling scaling = Scaling::none;

  bool operator==(const Packing&) const = default;
};

/// The enumerator's spelling, as "mxfp4" or "k_major".
std::string_view to_string(Format format);
std::string_view to_string(DataLayout layout);
std::string_view to_string(ScaleLayout layout);
std::string_view to_string(Scaling scaling);

/// The enumerator with this spelling. Any other name is an error that lists the choices.
Format parse_format(std::string_view name);
DataLayout parse_data_layout(std::string_view name);
ScaleLayout parse_scale_layout(std::string_view name);
Scaling parse_scaling(std::string_view name);

/// The element type of a row-major array in this format: u8 for MXFP4, with two numbers in each.
Scalar storage_type(Format format);

/// True for mxfp4 and mxfp8, which have an E8M0 scale for each 32 numbers.
bool is_mx(Format format);

/// True for e4m3, e5m2 and e4m3fnuz: the formats that take a Scaling.
bool is_fp8(Format format);

}  // namespace swell
