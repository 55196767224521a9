// Moves a matrix between layouts, always by way of row-major. The layouts here only permute bytes;
// sm90_layout.cpp has those that move bits.

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/parts.h"
#include "formats/sm90_layout.h"
#include "support/error.h"
#include "support/sizes.h"
#include "support/threads.h"
#include "swell/packed.h"
#include "swell/spelling.h"

namespace swell {
namespace {

/// A multiple of every layout's tile of rows, so that threads seldom write to one cache line.
constexpr std::int64_t kRowsPerTask = 64;

enum class Direction { from_row_major, to_row_major };

/// Copies a part between row-major and a layout that keeps runs of `run_bytes` together and puts byte k of
/// a row at `offset(row, k)`.
template <class Offset>
void permute(Direction direction, const Array& source, Array& destination, std::int64_t run_bytes,
             Offset offset) {
  const bool is_packing = direction == Direction::from_row_major;
  const Array& row_major = is_packing ? source : destination;
  if (row_major.size() == 0) return;
  const std::int64_t row_bytes = row_major.shape()[1] * byte_size(row_major.type());
  const std::byte* from = source.bytes().data();
  std::byte* to = destination.bytes().data();
  parallel_for_ranges(row_major.shape()[0], kRowsPerTask, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) {
      for (std::int64_t k = 0; k < row_bytes; k += run_bytes) {
        const std::int64_t plain = row * row_bytes + k;
        const std::int64_t packed = offset(row, k);
        std::memcpy(to + (is_packing ? packed : plain), from + (is_packing ? plain : packed),
                    std::min(run_bytes, row_bytes - k));
      }
    }
  });
}

void permute_data(Direction direction, DataLayout layout, const PackedMatrix& source, Array& destination) {
  const Array& data = source.part(kDataSuffix);
  if (layout == DataLayout::shuffled) {
    const std::int64_t squares =
        ceil_div(row_byte_size(source.packing().format, source.columns()), kShuffleBytes);
    permute(direction, data, destination, kShuffleBytes, [=](std::int64_t row, std::int64_t k) {
      const std::int64_t square = row / kShuffleRows * squares + k / kShuffleBytes;
      return (square * kShuffleRows + row % kShuffleRows) * kShuffleBytes;
    });
  } else if (layout == DataLayout::k_major) {
    permute(direction, data, destination, kSlabBytes,
            [rows = source.rows()](std::int64_t row, std::int64_t k) {
              return (k / kSlabBytes * rows + row) * kSlabBytes;
            });
  } else {
    destination = data;
  }
}

void permute_scales(Direction direction, ScaleLayout layout, const PackedMatrix& source, Array& destination) {
  const Array& scales = source.part(kScaleSuffix);
  if (layout == ScaleLayout::row_major) {
    destination = scales;
    return;
  }
  const std::int64_t tiles = ceil_div(source.columns() / kMxBlockElements, kScaleTileBlocks);
  permute(direction, scales, destination, 1, [=](std::int64_t row, std::int64_t block) {
    const std::int64_t tile = row / kScaleTileRows * tiles + block / kScaleTileBlocks;
    const std::int64_t within = block % 4 * 64 + row % 16 * 4 + block % 8 / 4 * 2 + row % 32 / 16;
    return tile * kScaleTileRows * kScaleTileBlocks + within;
  });
}

bool is_row_major(const Packing& packing) { return packing == row_major_of(packing); }

/// Either `source` or `packing` is row-major.
PackedMatrix permute_parts(const PackedMatrix& source, const Packing& packing) {
  const Direction direction = is_row_major(packing) ? Direction::to_row_major : Direction::from_row_major;
  const Packing& permuted = is_row_major(packing) ? source.packing() : packing;
  std::vector<Array> arrays = zeroed_parts(packing, source.rows(), source.columns());
  permute_data(direction, permuted.layout, source, arrays[0]);
  if (arrays.size() > 1) {
    permute_scales(direction, is_mx(packing.format) ? permuted.scale_layout : ScaleLayout::row_major, source,
                   arrays[1]);
  }
  return {packing, source.rows(), source.columns(), std::move(arrays)};
}

/// Whether the target's matrix instructions take what the shuffled layouts keep together.
bool prefers_shuffled(std::string_view target) { return canonical_target(target).starts_with("gfx"); }

}  // namespace

PackedMatrix pack(const PackedMatrix& matrix, DataLayout layout, ScaleLayout scale_layout) {
  if (!is_row_major(matrix.packing())) return pack(unpack(matrix), layout, scale_layout);
  if (is_sm90_layout(layout)) return pack_sm90(matrix, layout);
  return permute_parts(matrix, {matrix.packing().format, layout, scale_layout, matrix.packing().scaling});
}

PackedMatrix unpack(const PackedMatrix& matrix) {
  if (is_sm90_layout(matrix.packing().layout)) return unpack_sm90(matrix);
  return permute_parts(matrix, row_major_of(matrix.packing()));
}

DataLayout native_layout(std::string_view target, const PackedMatrix& matrix, int product_bits) {
  const Format format = matrix.packing().format;
  if (prefers_shuffled(target)) {
    return format == Format::bf16 || format == Format::f16 ? DataLayout::row_major : DataLayout::shuffled;
  }
  if (canonical_target(target) == "cpu" || format != Format::mxfp4) return DataLayout::row_major;
  if (!is_row_major(matrix.packing())) return native_layout(target, unpack(matrix), product_bits);
  if (product_bits == 8 && !sm90_native_fp8_obstacle(matrix)) return DataLayout::sm90_native_fp8;
  return sm90_native_obstacle(matrix) ? DataLayout::sm90_native_wide : DataLayout::sm90_native;
}

ScaleLayout native_scale_layout(std::string_view target) {
  return prefers_shuffled(target) ? ScaleLayout::shuffled : ScaleLayout::row_major;
}

}  // namespace swell
