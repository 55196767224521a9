// `swell run gemm --check`. The data is signed, neighbouring blocks and rows have different scales, and every
// partial sum is exact in f32. So there is one right answer in any order of sums, and no tolerance.

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstring>

#include "formats/numbers.h"
#include "formats/parts.h"
#include "gemm_entry.h"
#include "random_data.h"
#include "support/error.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell::cli {
namespace {

/// What MXFP4's codes 0 to 7 mean (OCP Microscaling 1.0). Stated again here, since the check trusts no
/// decoder.
constexpr std::array<float, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
constexpr int kSignBit = 8, kScaleBias = 127;

/// A row is whole multiples of its own power of two, of which there are `kRowExponents`.
constexpr int kRowExponents = 5, kBlockExponents = 3, kLargestInteger = 15;
constexpr std::int64_t kExactInF32 = std::int64_t{1} << 24;
constexpr std::int64_t kReferenceBlockRows = 128;

/// The largest number in a row, in units of the smallest step.
std::int64_t largest_units(Format format) {
  return format == Format::mxfp4 ? static_cast<std::int64_t>(2 * kMagnitudes.back()) << (kBlockExponents - 1)
                                 : kLargestInteger;
}

/// A generated matrix: the numbers, and the arrays that should mean them.
struct Sample {
  Format format;
  Array numbers, data, scales;

  PackedMatrix matrix() const {
    return wrap({format}, numbers.shape()[0], numbers.shape()[1], data.view(),
                format == Format::mxfp4 ? std::optional(scales.view()) : std::nullopt);
  }
};

/// Only one element in each run of `spacing` is not zero.
void fill_row(Sample& sample, std::int64_t row, std::int64_t spacing, RandomBits random) {
  const std::int64_t columns = sample.numbers.shape()[1];
  const int row_exponent = -static_cast<int>(row % kRowExponents);
  const auto kept = static_cast<std::int64_t>(random.next() % spacing);
  int block_exponent = 0;
  for (std::int64_t column = 0; column < columns; ++column) {
    const std::int64_t i = row * columns + column;
    const bool is_kept = column % spacing == kept;
    float& number = sample.numbers.as<float>()[i];
    if (sample.format != Format::mxfp4) {
      const int integer = is_kept ? random.below(2 * kLargestInteger + 1) - kLargestInteger : 0;
      number = std::ldexp(static_cast<float>(integer), row_exponent);
      sample.data.as<std::uint16_t>()[i] = encode_float(sample.data.type(), number);
      continue;
    }
    if (column % kMxBlockElements == 0) {
      block_exponent = (block_exponent + 1 + random.below(kBlockExponents - 1)) % kBlockExponents;
      sample.scales.as<std::uint8_t>()[i / kMxBlockElements] = kScaleBias + row_exponent + block_exponent;
    }
    const int code = is_kept ? random.below(2 * kSignBit) : 0;
    const float magnitude = std::ldexp(kMagnitudes.at(code % kSignBit), row_exponent + block_exponent);
    number = code < kSignBit ? magnitude : -magnitude;
    sample.data.as<std::uint8_t>()[i / 2] |= code << (i % 2 * 4);
  }
}

Sample generate(Format format, std::int64_t rows, std::int64_t columns, std::int64_t spacing,
                std::uint64_t seed) {
  const std::vector<PartSpec> parts = part_specs({format}, rows, columns);
  Sample sample{format, Array(f32, {rows, columns}), Array(parts[0].type, parts[0].shape)};
  if (format == Format::mxfp4) sample.scales = Array(parts[1].type, parts[1].shape);
  parallel_for(columns == 0 ? 0 : rows, [&](std::int64_t row) {
    fill_row(sample, row, spacing, {seed, static_cast<std::uint64_t>(row)});
  });
  return sample;
}

using Doubles = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Doubles block_of(const Array& numbers, std::int64_t first_row) {
  const std::int64_t columns = numbers.shape()[1];
  Doubles block(std::min(kReferenceBlockRows, numbers.shape()[0] - first_row), columns);
  std::ranges::copy(numbers.as<float>().subspan(first_row * columns, block.size()), block.data());
  return block;
}

/// The float64 product, rounded once to `type`.
Array reference_product(const Array& a, const Array& b, Scalar type) {
  const std::int64_t n = b.shape()[0];
  const std::int64_t across = ceil_div(n, kReferenceBlockRows);
  const int bytes = byte_size(type);
  Array c(type, {a.shape()[0], n});
  parallel_for(ceil_div(a.shape()[0], kReferenceBlockRows) * across, [&](std::int64_t block) {
    const std::int64_t top = block / across * kReferenceBlockRows;
    const std::int64_t left = block % across * kReferenceBlockRows;
    const Doubles sums = block_of(a, top) * block_of(b, left).transpose();
    for (std::int64_t i = 0; i < sums.size(); ++i) {
      // A sum starts from +0, so it is never -0.
      const std::uint64_t bits = encode_float(type, sums(i) + 0.0);
      std::memcpy(&c.bytes()[((top + i / sums.cols()) * n + left + i % sums.cols()) * bytes], &bits, bytes);
    }
  });
  return c;
}

[[noreturn]] void report_difference(const Array& got, const Array& want) {
  const int bytes = byte_size(got.type());
  const auto bits_at = [&](const Array& array, std::int64_t i) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &array.bytes()[i * bytes], bytes);
    return bits;
  };
  std::int64_t wrong = 0;
  std::int64_t first = 0;
  for (std::int64_t i = 0; i < got.size(); ++i) {
    if (bits_at(got, i) != bits_at(want, i) && wrong++ == 0) first = i;
  }
  fault_at(
      {}, "check failed: {} of {} elements differ from the float64 product; c[{}, {}] is {} and should be {}",
      wrong, got.size(), first / got.shape()[1], first % got.shape()[1],
      decode_number(got.type(), bits_at(got, first)), decode_number(got.type(), bits_at(want, first)));
}

}  // namespace

std::string check_gemm(const Device& device, const Request& request) {
  const GeneratedGemm gemm = generated_gemm(device, request);
  // A long row of a is thinned with zeros until no sum can outgrow f32's 24 bits.
  const std::int64_t most_terms = kExactInF32 / (largest_units(gemm.a) * largest_units(gemm.b));
  const Sample a =
      generate(gemm.a, gemm.m, gemm.k, std::max<std::int64_t>(1, ceil_div(gemm.k, most_terms)), 1);
  const Sample b = generate(gemm.b, gemm.n, gemm.k, 1, 2);
  const Array c = poisoned(gemm.c, {gemm.m, gemm.n});
  Gemm(device, gemm.settings)
      .run(pack_gemm_a(a.matrix(), gemm.settings), pack_gemm_b(b.matrix(), device.target(), gemm.settings),
           c);
  const Array want = reference_product(a.numbers, b.numbers, gemm.c);
  if (c != want) report_difference(c, want);
  return fmt::format("all {} elements of c equal the float64 product, bit for bit", c.size());
}

}  // namespace swell::cli
