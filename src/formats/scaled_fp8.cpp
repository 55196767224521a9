#include "formats/scaled_fp8.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "formats/numbers.h"
#include "formats/parts.h"
#include "support/sizes.h"
#include "support/threads.h"

namespace swell {
namespace {

/// The rectangles of a matrix that share a scale. Their scales lie in row-major order.
struct ScaleGrid {
  std::int64_t rows_per_scale, columns_per_scale, across;

  std::int64_t index(std::int64_t row, std::int64_t column) const {
    return row / rows_per_scale * across + column / columns_per_scale;
  }
};

ScaleGrid grid_of(const Packing& packing, std::int64_t columns) {
  constexpr std::int64_t kAll = std::numeric_limits<std::int64_t>::max();
  if (is_mx(packing.format)) return {1, kMxBlockElements, columns / kMxBlockElements};
  if (packing.scaling == Scaling::tensor) return {kAll, kAll, 1};
  if (packing.scaling == Scaling::row) return {1, kAll, 1};
  return {packing.scaling == Scaling::block128 ? kFp8BlockSize : 1, kFp8BlockSize,
          ceil_div(columns, kFp8BlockSize)};
}

/// Calls `body(column, number)` along one row of a dense matrix.
template <class Body>
void for_each_in_row(const Array& matrix, std::int64_t row, Body body) {
  const std::int64_t columns = matrix.shape()[1];
  const Scalar type = matrix.type();
  const int bytes = byte_size(type);
  const std::byte* first = matrix.bytes().data() + row * columns * bytes;
  for (std::int64_t column = 0; column < columns; ++column) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, first + column * bytes, bytes);
    body(column, decode_number(type, bits));
  }
}

/// The largest finite magnitude under each scale.
std::vector<double> largest_magnitudes(const Array& matrix, const ScaleGrid& grid, std::int64_t scale_count) {
  const std::int64_t rows = matrix.size() == 0 ? 0 : matrix.shape()[0];
  std::vector<double> by_row(rows * grid.across);
  parallel_for(rows, [&](std::int64_t row) {
    for_each_in_row(matrix, row, [&](std::int64_t column, double number) {
      double& largest = by_row[row * grid.across + column / grid.columns_per_scale];
      if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
    });
  });
  std::vector<double> result(scale_count);
  for (std::int64_t i = 0; i < std::ssize(by_row); ++i) {
    double& largest = result[grid.index(i / grid.across, 0) + i % grid.across];
    largest = std::max(largest, by_row[i]);
  }
  return result;
}

/// Takes `largest` to the type's largest number. It is normal, since hardware may flush other scales to 0.
float scale_for(double largest, Scalar type) {
  if (largest == 0) return 1;
  using Limits = std::numeric_limits<float>;
  const double ceiling = decode_number(type, encode_float(type, Limits::max()));
  return static_cast<float>(std::clamp<double>(largest / ceiling, Limits::min(), Limits::max()));
}

}  // namespace

PackedMatrix quantize_scaled_fp8(const ArrayView& matrix, const Packing& packing) {
  const std::int64_t rows = matrix.shape[0], columns = matrix.shape[1];
  std::vector<Array> parts = zeroed_parts(packing, rows, columns);
  const Array dense(matrix);
  const Scalar type = parts[0].type();
  const ScaleGrid grid = grid_of(packing, columns);
  const auto bytes = parts[0].as<std::uint8_t>();
  const auto scales = parts[1].as<float>();
  std::ranges::transform(largest_magnitudes(dense, grid, std::ssize(scales)), scales.begin(),
                         [&](double largest) { return scale_for(largest, type); });
  parallel_for(columns == 0 ? 0 : rows, [&](std::int64_t row) {
    for_each_in_row(dense, row, [&](std::int64_t column, double number) {
      bytes[row * columns + column] = encode_float(type, number / scales[grid.index(row, column)]);
    });
  });
  return {packing, rows, columns, std::move(parts)};
}

Array dequantize_scaled_fp8(const PackedMatrix& matrix, Scalar type) {
  const std::int64_t columns = matrix.columns();
  const ScaleGrid grid = grid_of(matrix.packing(), columns);
  std::vector<double> scales = matrix.part(kScaleSuffix).to_doubles();
  if (is_mx(matrix.packing().format)) {
    for (double& scale : scales) scale = decode_number(Scalar::e8m0, static_cast<std::uint64_t>(scale));
  }
  Array result(type, {matrix.rows(), columns});
  const int bytes = byte_size(type);
  std::byte* const first = result.bytes().data();
  parallel_for(columns == 0 ? 0 : matrix.rows(), [&](std::int64_t row) {
    for_each_in_row(matrix.part(kDataSuffix), row, [&](std::int64_t column, double number) {
      const std::uint64_t bits = encode_float(type, number * scales[grid.index(row, column)]);
      std::memcpy(first + (row * columns + column) * bytes, &bits, bytes);
    });
  });
  return result;
}

}  // namespace swell
