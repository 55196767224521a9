#include "gemm_reference.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "common/matrices.h"

namespace swell::test {
namespace {

/// The rows and the columns that one scale covers. 0 is all of them.
std::pair<std::int64_t, std::int64_t> scale_extent(Format format, Scaling scaling) {
  if (format == Format::mxfp8) return {1, 32};
  if (scaling == Scaling::row) return {1, 0};
  if (scaling == Scaling::tensor) return {0, 0};
  return {scaling == Scaling::block128 ? 128 : 1, 128};
}

/// Gives random scales to the elements `data`, and multiplies `values` by them.
PackedMatrix with_scales(const Packing& packing, const Array& data, std::vector<double>& values,
                         std::mt19937& random) {
  const std::int64_t rows = data.shape()[0], columns = data.shape()[1];
  const auto [height, width] = scale_extent(packing.format, packing.scaling);
  const auto block = [](std::int64_t position, std::int64_t extent) {
    return extent == 0 ? 0 : position / extent;
  };
  const Shape shape = {block(rows - 1, height) + 1, block(columns - 1, width) + 1};
  const bool is_e8m0 = packing.format == Format::mxfp8;
  std::vector<double> stored(shape[0] * shape[1]);
  std::ranges::generate(stored, [&] {
    return is_e8m0 ? 126.0 + random() % 4 : std::array{0.5, 1.5, 2.0, 3.0}.at(random() % 4);
  });
  for (std::int64_t i = 0; i < rows * columns; ++i) {
    const double scale = stored[block(i / columns, height) * shape[1] + block(i % columns, width)];
    values[i] *= is_e8m0 ? std::exp2(scale - 127) : scale;
  }
  return wrap(packing, rows, columns, data.view(),
              Array::from_doubles(is_e8m0 ? u8 : f32, shape, stored).view());
}

}  // namespace

double mxfp4_value(const PackedMatrix& matrix, std::int64_t row, std::int64_t k) {
  constexpr std::array<double, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  const std::int64_t position = row * matrix.columns() + k;
  const int code = matrix.part("").as<std::uint8_t>()[position / 2] >> (k % 2 * 4) & 15;
  const int scale = matrix.part("_scale").as<std::uint8_t>()[position / 32];
  return scale == 255 ? NAN : std::ldexp(code >= 8 ? -kMagnitudes[code - 8] : kMagnitudes[code], scale - 127);
}

KnownMatrix exact_matrix(Format format, std::int64_t rows, std::int64_t columns, std::uint32_t seed,
                         Scaling scaling) {
  std::vector<double> values(rows * columns);
  if (format == Format::mxfp4) {
    PackedMatrix matrix = random_mxfp4(rows, columns, seed, 126, 129);
    for (std::int64_t i = 0; i < rows * columns; ++i)
      values[i] = mxfp4_value(matrix, i / columns, i % columns);
    return {std::move(matrix), std::move(values)};
  }
  std::mt19937 random(seed);
  std::ranges::generate(values, [&] { return (static_cast<int>(random() % 15) - 7) / 2.0; });
  const Array data = Array::from_doubles(storage_type(format), {rows, columns}, values);
  PackedMatrix matrix = format == Format::mxfp8 || scaling != Scaling::none
                            ? with_scales({.format = format, .scaling = scaling}, data, values, random)
                            : wrap({format}, rows, columns, data.view());
  return {std::move(matrix), std::move(values)};
}

PackedMatrix uniform_mxfp4(std::int64_t rows, std::int64_t columns, std::uint8_t data, std::uint8_t scale) {
  return wrap({Format::mxfp4}, rows, columns, filled(u8, {rows, columns / 2}, data).view(),
              filled(u8, {rows, columns / 32}, scale).view());
}

Array product_of(const KnownMatrix& a, const KnownMatrix& b, Scalar type) {
  const std::int64_t m = a.matrix.rows(), n = b.matrix.rows(), k = a.matrix.columns();
  std::vector<double> sums(m * n);
  for (std::int64_t i = 0; i < m * n; ++i) {
    const double *left = a.values.data() + i / n * k, *right = b.values.data() + i % n * k;
    double sum = 0;
    for (std::int64_t j = 0; j < k; ++j) sum += left[j] * right[j];
    sums[i] = sum;
  }
  return Array::from_doubles(type, {m, n}, sums);
}

Array filled(Scalar type, const Shape& shape, double value) {
  return Array::from_doubles(type, shape, std::vector<double>(Array(type, shape).size(), value));
}

Array all_nan(Scalar type, const Shape& shape) {
  Array array(type, shape);
  std::ranges::fill(array.bytes(), std::byte{0xFF});
  return array;
}

}  // namespace swell::test
