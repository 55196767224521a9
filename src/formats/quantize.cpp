#include "swell/quantize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "formats/half.h"
#include "formats/numbers.h"
#include "formats/parts.h"
#include "formats/scaled_fp8.h"
#include "formats/views.h"
#include "support/error.h"
#include "support/threads.h"

namespace swell {
namespace {

constexpr std::int64_t kBlocksPerTask = 4096;

// OCP Microscaling 1.0: E2M1 elements under an E8M0 scale.
constexpr std::array<double, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
constexpr int kSignBit = 8;
constexpr int kCodeCount = 16;
constexpr int kScaleBias = 127;
constexpr int kNanScale = 255;

template <class Real>
using Block = std::array<Real, kMxBlockElements>;

/// The top binade of an MX format's elements.
struct TopBinade {
  int exponent;
  /// Significands: the largest number's, and the least that rounds up to the next binade.
  double largest, rounds_up;
};

constexpr TopBinade kE2m1Top = {2, 1.5, 1.75}, kE4m3Top = {8, 1.75, 1.9375};

/// The scale byte of a block whose largest magnitude is `largest`, a finite number.
template <class Real>
int choose_scale(Real largest, const TopBinade& top, ScaleRule rule) {
  if (largest == 0) return 0;
  int exponent = 0;
  // OCP's scale puts the largest element in the top binade.
  const Real significand = 2 * std::frexp(largest, &exponent);
  const bool takes_next = (rule == ScaleRule::rceil && significand > top.largest) ||
                          (rule == ScaleRule::even && significand >= top.rounds_up);
  const int scale = exponent - 1 - top.exponent + kScaleBias + (takes_next ? 1 : 0);
  return std::clamp(scale, 0, kNanScale - 1);
}

/// Counts the midpoints between magnitudes that `value` has passed. A tie goes to the even code.
template <class Real>
int nearest_code(Real value) {
  const Real size = std::abs(value);
  const int magnitude = (size > Real{0.25}) + (size >= Real{0.75}) + (size > Real{1.25}) +
                        (size >= Real{1.75}) + (size > Real{2.5}) + (size >= Real{3.5}) + (size > Real{5});
  return std::signbit(value) ? magnitude | kSignBit : magnitude;
}

/// Writes the block's codes and returns its scale. A block with the NaN scale keeps codes of 0.
template <class Real>
int quantize_block(const Block<Real>& values, Format format, ScaleRule rule, std::uint8_t* bytes) {
  Real largest = 0;
  int non_finite_count = 0;
  for (const Real value : values) largest = std::max(largest, std::abs(value));
  for (const Real value : values) non_finite_count += std::isfinite(value) ? 0 : 1;
  if (non_finite_count > 0) return kNanScale;

  const int scale = choose_scale(largest, format == Format::mxfp4 ? kE2m1Top : kE4m3Top, rule);
  const Real reciprocal = std::ldexp(Real{1}, kScaleBias - scale);
  if (format == Format::mxfp8) {
    for (int i = 0; i < kMxBlockElements; ++i) bytes[i] = encode_float(Scalar::e4m3, values[i] * reciprocal);
    return scale;
  }
  Block<int> codes;
  for (int i = 0; i < kMxBlockElements; ++i) codes[i] = nearest_code(values[i] * reciprocal);
  for (int k = 0; k < kMxfp4BlockBytes; ++k) bytes[k] = codes[2 * k] | codes[2 * k + 1] << 4;
  return scale;
}

/// Fills an MX format's two parts from dense elements of type Stored, which `widen` turns into floats or
/// doubles.
template <class Stored, class Widen>
void quantize_blocks(const void* source, Widen widen, Format format, ScaleRule rule,
                     std::vector<Array>& parts) {
  const std::int64_t block_bytes = row_byte_size(format, kMxBlockElements);
  const auto bytes = parts[0].as<std::uint8_t>();
  const auto scales = parts[1].as<std::uint8_t>();
  parallel_for_ranges(std::ssize(scales), kBlocksPerTask, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t block = begin; block < end; ++block) {
      Block<decltype(widen(Stored{}))> values;
      std::ranges::transform(load_unaligned<Block<Stored>>(source, block), values.begin(), widen);
      scales[block] = quantize_block(values, format, rule, &bytes[block * block_bytes]);
    }
  });
}

std::vector<Array> quantize_mx(const ArrayView& matrix, Format format, ScaleRule rule) {
  // Copying also refuses a null address.
  const bool is_usable = matrix.data != nullptr && is_dense(matrix);
  const Array copy = is_usable ? Array() : Array(matrix);
  const void* source = is_usable ? matrix.data : copy.bytes().data();
  std::vector<Array> parts = zeroed_parts({format}, matrix.shape[0], matrix.shape[1]);
  const auto keep = [](auto value) { return value; };
  if (matrix.type == Scalar::bf16) {
    quantize_blocks<std::uint16_t>(
        source, [](std::uint16_t bits) { return bf16_to_f32(bits); }, format, rule, parts);
  } else if (matrix.type == Scalar::f16) {
    quantize_blocks<std::uint16_t>(
        source, [](std::uint16_t bits) { return f16_to_f32(bits); }, format, rule, parts);
  } else if (matrix.type == Scalar::f32) {
    quantize_blocks<float>(source, keep, format, rule, parts);
  } else {
    quantize_blocks<double>(source, keep, format, rule, parts);
  }
  return parts;
}

/// Decodes row-major MXFP4 into `result`, whose elements are as wide as Bits.
template <class Bits>
void dequantize_blocks(const PackedMatrix& matrix, Array& result) {
  std::vector<std::array<Bits, kCodeCount>> values_by_scale(kNanScale + 1);
  for (int scale = 0; scale <= kNanScale; ++scale) {
    for (int code = 0; code < kCodeCount; ++code) {
      const double size = kMagnitudes[code % kSignBit] * decode_number(Scalar::e8m0, scale);
      values_by_scale[scale][code] =
          static_cast<Bits>(encode_float(result.type(), code < kSignBit ? size : -size));
    }
  }
  const auto bytes = matrix.part(kDataSuffix).as<std::uint8_t>();
  const auto scales = matrix.part(kScaleSuffix).as<std::uint8_t>();
  const auto elements = result.as<Bits>();
  parallel_for_ranges(std::ssize(scales), kBlocksPerTask, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t k = begin * kMxfp4BlockBytes; k < end * kMxfp4BlockBytes; ++k) {
      const std::array<Bits, kCodeCount>& values = values_by_scale[scales[k / kMxfp4BlockBytes]];
      elements[2 * k] = values[bytes[k] & 0xF];
      elements[2 * k + 1] = values[bytes[k] >> 4];
    }
  });
}

bool is_wide_float(Scalar type) { return is_float(type) && byte_size(type) > 1; }

void check_is_wide_matrix(const ArrayView& matrix) {
  if (matrix.shape.size() != 2 || !is_wide_float(matrix.type)) {
    fail("quantize takes a matrix of f16, bf16, f32 or f64, but got {} {}", to_string(matrix.type),
         to_string(matrix.shape));
  }
}

}  // namespace

PackedMatrix quantize(const ArrayView& matrix, Format format, Scaling scaling) {
  if (scaling == Scaling::none) return quantize(matrix, format);
  check_is_wide_matrix(matrix);
  return quantize_scaled_fp8(matrix, {.format = format, .scaling = scaling});
}

PackedMatrix quantize(const ArrayView& matrix, Format format, ScaleRule rule) {
  check_is_wide_matrix(matrix);
  std::vector<Array> parts;
  if (is_mx(format)) {
    parts = quantize_mx(matrix, format, rule);
  } else {
    parts.push_back(convert_floats(matrix, storage_type(format)));
  }
  return {{format}, matrix.shape[0], matrix.shape[1], std::move(parts)};
}

Array dequantize(const PackedMatrix& matrix, Scalar type) {
  if (!is_wide_float(type)) fail("dequantize gives f16, bf16, f32 or f64, not {}", to_string(type));
  if (matrix.packing() != row_major_of(matrix.packing())) return dequantize(unpack(matrix), type);
  if (matrix.parts().size() == 1) return convert_floats(matrix.part(kDataSuffix).view(), type);
  if (matrix.packing().format != Format::mxfp4) return dequantize_scaled_fp8(matrix, type);

  Array result(type, {matrix.rows(), matrix.columns()});
  switch (byte_size(type)) {
    case 2: dequantize_blocks<std::uint16_t>(matrix, result); break;
    case 4: dequantize_blocks<std::uint32_t>(matrix, result); break;
    default: dequantize_blocks<std::uint64_t>(matrix, result); break;
  }
  return result;
}

}  // namespace swell
