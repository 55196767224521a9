#include "formats/parts.h"

#include "support/error.h"
#include "support/sizes.h"

namespace swell {
namespace {

void check_sizes(const Packing& packing, std::int64_t rows, std::int64_t columns) {
  if (!checked_volume(Shape{rows, columns}, byte_size(storage_type(packing.format)))) {
    fail("no matrix can be {} x {}: a size is negative, or its bytes overflow 63 bits", rows, columns);
  }
  if (is_mx(packing.format) && columns % kMxBlockElements != 0) {
    fail("a row of {} is a multiple of {} numbers, but this matrix is {} x {}; pad its rows with zeros",
         to_string(packing.format), kMxBlockElements, rows, columns);
  }
  if (packing.scaling != Scaling::none && !is_fp8(packing.format)) {
    fail("the scaling {} is for e4m3, e5m2 and e4m3fnuz, not {}; use none", to_string(packing.scaling),
         to_string(packing.format));
  }
  if (packing.format != Format::mxfp4 && is_sm90_layout(packing.layout)) {
    fail("the {} layout holds only mxfp4, not {}; use row_major", to_string(packing.layout),
         to_string(packing.format));
  }
}

PartSpec data_spec(const Packing& packing, std::int64_t rows, std::int64_t columns) {
  const Scalar type = storage_type(packing.format);
  const std::int64_t element_bytes = byte_size(type);
  const std::int64_t row_bytes = row_byte_size(packing.format, columns);
  switch (packing.layout) {
    case DataLayout::row_major: return {kDataSuffix, type, {rows, row_bytes / element_bytes}};
    case DataLayout::shuffled:
      return {kDataSuffix,
              type,
              {ceil_div(rows, kShuffleRows), ceil_div(row_bytes, kShuffleBytes),
               kShuffleRows * kShuffleBytes / element_bytes}};
    case DataLayout::k_major:
      return {kDataSuffix, type, {ceil_div(row_bytes, kSlabBytes), rows, kSlabBytes / element_bytes}};
    case DataLayout::sm90_native:
    case DataLayout::sm90_native_wide:
    case DataLayout::sm90_native_fp8:
      return {kDataSuffix,
              Scalar::u32,
              {ceil_div(rows, kChunkRows), ceil_div(columns, kChunkColumns), kChunkLines, kLineWords}};
  }
  internal_error("unknown data layout");
}

Shape scale_shape(ScaleLayout layout, std::int64_t rows, std::int64_t blocks) {
  if (layout == ScaleLayout::row_major) return {rows, blocks};
  return {ceil_div(rows, kScaleTileRows), ceil_div(blocks, kScaleTileBlocks),
          kScaleTileRows * kScaleTileBlocks};
}

Shape scale_shape(Scaling scaling, std::int64_t rows, std::int64_t columns) {
  if (scaling == Scaling::tensor) return {1};
  if (scaling == Scaling::row) return {rows};
  return {scaling == Scaling::block128 ? ceil_div(rows, kFp8BlockSize) : rows,
          ceil_div(columns, kFp8BlockSize)};
}

}  // namespace

std::vector<PartSpec> part_specs(const Packing& packing, std::int64_t rows, std::int64_t columns) {
  check_sizes(packing, rows, columns);
  std::vector<PartSpec> specs = {data_spec(packing, rows, columns)};
  if (packing.layout == DataLayout::sm90_native || packing.layout == DataLayout::sm90_native_fp8) {
    specs.push_back({kRowScaleSuffix, Scalar::f32, {rows}});
  } else if (packing.scaling != Scaling::none) {
    specs.push_back({kScaleSuffix, Scalar::f32, scale_shape(packing.scaling, rows, columns)});
  } else if (is_mx(packing.format) && !is_sm90_layout(packing.layout)) {
    specs.push_back(
        {kScaleSuffix, Scalar::u8, scale_shape(packing.scale_layout, rows, columns / kMxBlockElements)});
  }
  return specs;
}

std::vector<Array> zeroed_parts(const Packing& packing, std::int64_t rows, std::int64_t columns) {
  std::vector<Array> arrays;
  for (const PartSpec& spec : part_specs(packing, rows, columns)) arrays.emplace_back(spec.type, spec.shape);
  return arrays;
}

std::int64_t row_byte_size(Format format, std::int64_t columns) {
  return format == Format::mxfp4 ? columns / 2 : columns * byte_size(storage_type(format));
}

bool is_sm90_layout(DataLayout layout) { return layout >= DataLayout::sm90_native; }

Packing row_major_of(const Packing& packing) {
  return {.format = packing.format, .scaling = packing.scaling};
}

std::string describe_matrix(const Packing& packing, std::int64_t rows, std::int64_t columns) {
  const std::string scales =
      packing.scaling == Scaling::none ? "" : fmt::format(" with {} scales", to_string(packing.scaling));
  return fmt::format("a {} x {} {} matrix{} in the {} layout", rows, columns, to_string(packing.format),
                     scales, to_string(packing.layout));
}

}  // namespace swell
