// The formats are stated again here, since a check trusts no decoder.

#include "exact_data.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "formats/numbers.h"
#include "formats/parts.h"
#include "random_data.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::cli {
namespace {

/// What MXFP4's codes 0 to 7 mean (OCP Microscaling 1.0).
constexpr std::array<float, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
constexpr int kSignBit = 8, kScaleBias = 127;

/// A row is whole multiples of its own power of two, of which there are `kRowExponents`. Its blocks have
/// `kBlockSteps` scales: powers of two in the MX formats, and else the first whole numbers.
constexpr int kRowExponents = 5, kBlockSteps = 3;
constexpr std::int64_t kExactInF32 = std::int64_t{1} << 24, kExactInShortSum = (1 << 14) - 1;

int largest_integer(Format format) { return format == Format::e5m2 ? 7 : 15; }

/// The largest number in a row, in units of the smallest step.
std::int64_t largest_units(const Packing& packing) {
  const std::int64_t element = packing.format == Format::mxfp4 ? static_cast<int>(2 * kMagnitudes.back())
                                                               : largest_integer(packing.format);
  if (is_mx(packing.format)) return element << (kBlockSteps - 1);
  return packing.scaling == Scaling::none ? element : element * kBlockSteps;
}

int another_step(int step, RandomBits& random) {
  return (step + 1 + random.below(kBlockSteps - 1)) % kBlockSteps;
}

void fill_f32_scales(Array& scales, RandomBits random) {
  const std::int64_t across = scales.shape().size() == 2 ? scales.shape()[1] : 1;
  int step = 0;
  for (std::int64_t i = 0; i < scales.size(); ++i) {
    step = another_step(step, random);
    scales.as<float>()[i] = std::ldexp(static_cast<float>(step + 1), -static_cast<int>(i / across % 2) - 2);
  }
}

/// A matrix while it is generated.
struct Sample {
  Packing packing;
  Array numbers;
  std::vector<Array> parts;

  float f32_scale(std::int64_t row, std::int64_t column) const {
    if (packing.scaling == Scaling::none) return 1;
    const auto scales = parts[1].as<float>();
    if (packing.scaling == Scaling::tensor) return scales[0];
    if (packing.scaling == Scaling::row) return scales[row];
    const std::int64_t line = packing.scaling == Scaling::block128 ? row / kFp8BlockSize : row;
    return scales[line * parts[1].shape()[1] + column / kFp8BlockSize];
  }

  /// Stores a random element times 2^exponent at position `i`, and gives its value.
  float draw(std::int64_t i, int exponent, RandomBits& random) {
    Array& data = parts[0];
    if (packing.format == Format::mxfp4) {
      const int code = random.below(2 * kSignBit);
      data.as<std::uint8_t>()[i / 2] |= code << (i % 2 * 4);
      return code < kSignBit ? kMagnitudes.at(code) : -kMagnitudes.at(code - kSignBit);
    }
    const int largest = largest_integer(packing.format);
    const float element = std::ldexp(static_cast<float>(random.below(2 * largest + 1) - largest), exponent);
    const std::uint64_t bits = encode_float(data.type(), element);
    const int bytes = byte_size(data.type());
    std::memcpy(&data.bytes()[i * bytes], &bits, bytes);
    return element;
  }
};

/// Only one element in each run of `spacing` is not zero.
void fill_row(Sample& sample, std::int64_t row, std::int64_t spacing, RandomBits random) {
  const std::int64_t columns = sample.numbers.shape()[1];
  const bool has_mx_scales = is_mx(sample.packing.format);
  const int row_exponent = -static_cast<int>(row % kRowExponents);
  const auto kept = static_cast<std::int64_t>(random.next() % spacing);
  int step = 0;
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::int64_t i = row * columns + column;
    if (has_mx_scales && column % kMxBlockElements == 0) {
      step = another_step(step, random);
      sample.parts[1].as<std::uint8_t>()[i / kMxBlockElements] = kScaleBias + row_exponent + step;
    }
    if (column % spacing != kept) continue;
    sample.numbers.as<float>()[i] =
        has_mx_scales ? std::ldexp(sample.draw(i, 0, random), row_exponent + step)
                      : sample.draw(i, row_exponent, random) * sample.f32_scale(row, column);
  }
}

ExactMatrix generate(const Packing& packing, std::int64_t rows, std::int64_t columns, std::int64_t spacing,
                     std::uint64_t seed) {
  Sample sample{packing, Array(f32, {rows, columns}), zeroed_parts(packing, rows, columns)};
  if (packing.scaling != Scaling::none)
    fill_f32_scales(sample.parts[1], {seed, static_cast<std::uint64_t>(rows)});
  parallel_for(columns == 0 ? 0 : rows, [&](std::int64_t row) {
    fill_row(sample, row, spacing, {seed, static_cast<std::uint64_t>(row)});
  });
  return {{packing, rows, columns, std::move(sample.parts)}, std::move(sample.numbers)};
}

}  // namespace

std::pair<ExactMatrix, ExactMatrix> exact_operands(const Packing& a, const Packing& b, std::int64_t m,
                                                   std::int64_t n, std::int64_t k,
                                                   std::int64_t short_length) {
  // A long row of a is thinned with zeros until no sum can outgrow f32's 24 bits.
  const std::int64_t most_terms = kExactInF32 / (largest_units(a) * largest_units(b));
  // Scales in f32 stay out of a short sum.
  const std::int64_t most_short_terms =
      kExactInShortSum / (largest_units({a.format}) * largest_units({b.format}));
  const std::int64_t spacing =
      std::max({std::int64_t{1}, ceil_div(k, most_terms), ceil_div(short_length, most_short_terms)});
  return {generate(a, m, k, spacing, 1), generate(b, n, k, 1, 2)};
}

}  // namespace swell::cli
