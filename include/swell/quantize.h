#pragma once

#include <cstdint>
#include <string_view>

#include "swell/array.h"
#include "swell/format.h"
#include "swell/packed.h"

namespace swell {

/// How a block's scale follows from its largest magnitude. The names are torchao's.
enum class ScaleRule : std::uint8_t {
  floor,  ///< OCP's rule, floor(log2(largest)) - 2, or - 8 for mxfp8. The largest numbers may saturate.
  rceil,  ///< The smallest scale at which nothing saturates.
  even,   ///< As `floor`, after rounding the largest magnitude to the element's precision.
};

/// The enumerator's spelling, as "rceil".
std::string_view to_string(ScaleRule rule);

/// The rule with this spelling. Any other name is an error that lists the choices.
ScaleRule parse_scale_rule(std::string_view name);

/// Rounds a host matrix of f16, bf16, f32 or f64 to a row-major one in `format`, on all cores.
/// `rule` applies to the MX formats.
PackedMatrix quantize(const ArrayView& matrix, Format format, ScaleRule rule = ScaleRule::floor);

/// The same for e4m3, e5m2 or e4m3fnuz under f32 scales. Each takes the largest finite magnitude that it
/// covers to the format's largest number.
PackedMatrix quantize(const ArrayView& matrix, Format format, Scaling scaling);

/// The numbers that a matrix in any layout stands for, rounded to the float `type`. f64 is always exact.
Array dequantize(const PackedMatrix& matrix, Scalar type = Scalar::f32);

}  // namespace swell
