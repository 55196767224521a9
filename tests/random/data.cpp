#include "data.h"

#include "common/matrices.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

Array random_factors(Scaling scaling, std::int64_t rows, std::int64_t columns, std::uint32_t seed) {
  const std::int64_t blocks = (columns + 127) / 128;
  const std::map<Scaling, Shape> shapes = {{Scaling::tensor, {1}},
                                           {Scaling::row, {rows}},
                                           {Scaling::row_block128, {rows, blocks}},
                                           {Scaling::block128, {(rows + 127) / 128, blocks}}};
  Array factors = integers(f32, shapes.at(scaling), seed, 1, 5);
  for (float& factor : factors.as<float>()) factor /= 2;
  return factors;
}

PackedMatrix row_major_matrix(const Packing& packing, std::int64_t rows, std::int64_t columns,
                              std::uint32_t seed, int exponents) {
  constexpr int kLowestScale = 126;
  const int highest_scale = kLowestScale + exponents - 1;
  if (packing.format == Format::mxfp4) return random_mxfp4(rows, columns, seed, kLowestScale, highest_scale);
  const Array data = small_numbers(storage_type(packing.format), {rows, columns}, seed);
  std::optional<Array> scales;
  if (is_mx(packing.format))
    scales = integers(u8, {rows, columns / 32}, seed + 1, kLowestScale, highest_scale);
  if (packing.scaling != Scaling::none) scales = random_factors(packing.scaling, rows, columns, seed + 1);
  return wrap({.format = packing.format, .scaling = packing.scaling}, rows, columns, data.view(),
              scales ? std::optional(scales->view()) : std::nullopt);
}

}  // namespace

std::int64_t random_size(Dice& dice, int most, int multiple) {
  const Dice::Part part(dice);
  if (dice.one_in(60)) return 0;
  if (multiple > 1) return multiple * (1 + dice.below(most / multiple));
  if (dice.one_in(20)) return 1;
  const int whole = 8 * (1 + dice.below(most / 8));
  return dice.one_in(4) ? whole - 1 - dice.below(7) : whole;
}

Sizes random_sizes(Dice& dice, const std::string& device, int most_rows, int most_depth, int depth_multiple) {
  const Dice::Part part(dice, "sizes");
  const int most = dice.one_in(device == "cuda" ? 4 : 0) ? 8 * most_rows : most_rows;
  return {{'M', random_size(dice, most)},
          {'N', random_size(dice, most)},
          {'K', random_size(dice, most_depth, depth_multiple)}};
}

Shape shape_of(const Sizes& sizes, const std::string& dims) {
  Shape shape;
  for (const char letter : dims) shape.push_back(sizes.at(letter));
  return shape;
}

std::vector<Dim> dims_of(const std::string& letters) {
  std::vector<Dim> dims;
  for (const char letter : letters) dims.emplace_back(std::string(1, letter));
  return dims;
}

std::pair<Format, Format> random_formats(Dice& dice) {
  using enum Format;
  const Dice::Part part(dice);
  const std::vector all = {bf16, bf16, f16, e4m3, e4m3, e5m2, e4m3fnuz, mxfp8, mxfp4, mxfp4, mxfp4};
  const Format b = dice.pick(all);
  const Format a = dice.pick<Format>({bf16, b, dice.pick(all)});
  // f16 goes only with itself and with 8-bit floats.
  if ((a == f16 || b == f16) && !is_fp8(a) && !is_fp8(b)) return {b, b};
  return {a, b};
}

Packing random_packing(Dice& dice, Format format, bool in_any_layout) {
  using enum DataLayout;
  const Dice::Part part(dice);
  Packing packing{format};
  if (is_fp8(format)) {
    packing.scaling = dice.pick<Scaling>(
        {Scaling::none, Scaling::tensor, Scaling::row, Scaling::row_block128, Scaling::block128});
  }
  if (in_any_layout && format == Format::mxfp4 && dice.one_in(3)) {
    packing.layout = dice.pick<DataLayout>({sm90_native, sm90_native_wide, sm90_native_fp8});
    return packing;
  }
  if (in_any_layout) packing.layout = dice.pick<DataLayout>({row_major, row_major, shuffled, k_major});
  if (is_mx(format) && dice.one_in(2)) packing.scale_layout = ScaleLayout::shuffled;
  return packing;
}

PackedMatrix random_matrix(const Packing& packing, const Shape& shape, std::uint32_t seed, int exponents) {
  return pack(row_major_matrix(packing, shape[0], shape[1], seed, exponents), packing.layout,
              packing.scale_layout);
}

Array small_numbers(Scalar type, const Shape& shape, std::uint32_t seed) {
  return integers(type, shape, seed, is_float(type) || is_signed_integer(type) ? -7 : 0, 7);
}

bool is_row_major(const Packing& packing) {
  return packing.layout == DataLayout::row_major && packing.scale_layout == ScaleLayout::row_major;
}

Stored as_input(const std::string& dims, const Array& array) { return {dims, array.shape(), {array}}; }

Stored as_input(const std::string& dims, const PackedMatrix& matrix) {
  Stored stored{dims, {matrix.rows(), matrix.columns()}, {}, matrix.packing()};
  for (const PackedMatrix::Part& part : matrix.parts()) stored.parts.push_back(part.array);
  return stored;
}

Stored as_output(const std::string& dims, const Array& start) {
  return {dims, start.shape(), {start}, std::nullopt, true};
}

}  // namespace swell::test
