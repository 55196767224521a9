// The two checked ways into a PackedMatrix: from exact parts, and from arrays that others packed.

#include <utility>

#include "formats/parts.h"
#include "formats/views.h"
#include "support/error.h"
#include "support/sizes.h"
#include "swell/packed.h"

namespace swell {
namespace {

void check_part_count(const std::vector<PartSpec>& specs, std::size_t count, const std::string& matrix) {
  if (count == specs.size()) return;
  if (specs.size() == 1) fail("{} is one array, with no separate scales, but got {} arrays", matrix, count);
  fail("{} is two arrays, its data and its scales ('{}'), but got {}", matrix, specs[1].suffix, count);
}

[[noreturn]] void fail_part(const PartSpec& spec, const ArrayView& given, const std::string& matrix) {
  fail("the {} of {} must be {} {}, but got {} {}; check the sizes, the format and the layout",
       spec.suffix == kDataSuffix ? "data" : "scales", matrix, to_string(spec.type), to_string(spec.shape),
       to_string(given.type), to_string(given.shape));
}

/// The part of row-major scales that the matrix uses. They may have more rows, and rows padded to 8 blocks.
std::optional<ArrayView> crop_row_major_scales(const PartSpec& spec, const ArrayView& given) {
  if (given.shape.size() != 2 || given.shape[0] < spec.shape[0]) return std::nullopt;
  const std::int64_t blocks = spec.shape[1];
  if (given.shape[1] != blocks && given.shape[1] != round_up(blocks, kScaleTileBlocks)) return std::nullopt;
  return ArrayView{given.data, spec.type, spec.shape, element_strides(given)};
}

/// Whether longer shuffled scales only have more rows. Wider rows would move every tile but the first.
bool only_adds_rows(const PartSpec& spec, const ArrayView& given) {
  const std::int64_t row_bytes = spec.shape[1] * kScaleTileBlocks;
  if (given.shape.size() == 3) return given.shape[1] == spec.shape[1] && given.shape[2] == spec.shape[2];
  if (given.shape.size() == 2)
    return given.shape[1] == row_bytes || given.shape[1] == row_bytes * kScaleTileRows;
  return given.shape.size() == 1;
}

/// The first bytes of `given` under the part's own shape.
Array reshape(const PartSpec& spec, const ArrayView& given) {
  if (is_dense(given)) return Array(ArrayView{given.data, spec.type, spec.shape});
  const Array dense(given);
  return reshape(spec, dense.view());
}

/// Checkpoints store a vector of scales also as a column, and a single one also with no axes.
bool differs_only_by_unit_axes(Shape a, Shape b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

Array wrap_part(const PartSpec& spec, const Packing& packing, const ArrayView& given,
                const std::string& matrix) {
  const bool is_block_scales = spec.suffix == kScaleSuffix && is_mx(packing.format);
  const bool is_same_byte =
      is_block_scales ? given.type == Scalar::e8m0 : given.type == Scalar::u8 && byte_size(spec.type) == 1;
  if (given.type != spec.type && !is_same_byte) fail_part(spec, given, matrix);

  if (spec.suffix == kScaleSuffix && !is_block_scales &&
      !differs_only_by_unit_axes(given.shape, spec.shape)) {
    fail_part(spec, given, matrix);
  }
  if (is_block_scales && packing.scale_layout == ScaleLayout::row_major) {
    const std::optional<ArrayView> cropped = crop_row_major_scales(spec, given);
    if (!cropped) fail_part(spec, given, matrix);
    return Array(*cropped);
  }
  if (packing.layout == DataLayout::row_major && spec.suffix == kDataSuffix && given.shape != spec.shape) {
    fail_part(spec, given, matrix);
  }
  const std::int64_t spare_bytes =
      dense_byte_size(given.type, given.shape) - dense_byte_size(spec.type, spec.shape);
  if (spare_bytes < 0 || (spare_bytes > 0 && !(is_block_scales && only_adds_rows(spec, given)))) {
    fail_part(spec, given, matrix);
  }
  return reshape(spec, given);
}

}  // namespace

PackedMatrix::PackedMatrix(Packing packing, std::int64_t rows, std::int64_t columns,
                           std::vector<Array> arrays)
    : packing_(packing), rows_(rows), columns_(columns) {
  const std::vector<PartSpec> specs = part_specs(packing, rows, columns);
  const std::string matrix = describe_matrix(packing, rows, columns);
  check_part_count(specs, arrays.size(), matrix);
  for (std::size_t i = 0; i < specs.size(); ++i) {
    if (arrays[i].type() != specs[i].type || arrays[i].shape() != specs[i].shape) {
      fail_part(specs[i], arrays[i].view(), matrix);
    }
    parts_.push_back({std::string(specs[i].suffix), std::move(arrays[i])});
  }
  // Matrices that are stored alike have equal packings, and so share compiled kernels.
  if (!is_mx(packing.format) || is_sm90_layout(packing.layout))
    packing_.scale_layout = ScaleLayout::row_major;
}

const Array& PackedMatrix::part(std::string_view suffix) const {
  for (const Part& part : parts_) {
    if (part.suffix == suffix) return part.array;
  }
  fail("{} has no part '{}'", describe_matrix(packing_, rows_, columns_), suffix);
}

PackedMatrix wrap(Packing packing, std::int64_t rows, std::int64_t columns, const ArrayView& data,
                  const std::optional<ArrayView>& scales) {
  const std::vector<PartSpec> specs = part_specs(packing, rows, columns);
  const std::string matrix = describe_matrix(packing, rows, columns);
  check_part_count(specs, scales ? 2 : 1, matrix);
  std::vector<Array> arrays;
  arrays.push_back(wrap_part(specs[0], packing, data, matrix));
  if (scales) arrays.push_back(wrap_part(specs[1], packing, *scales, matrix));
  return {packing, rows, columns, std::move(arrays)};
}

}  // namespace swell
