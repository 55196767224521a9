// The built-in formats and layouts, written as a user would write them. docs/formats.md has the formulas.
#include "formats/parts.h"
#include "lang/narrow.h"
#include "support/error.h"
#include "swell/encoding.h"

namespace swell {
namespace {

using Indices = std::vector<Index>;
using lang::as_bf16;

constexpr int kBlock = 32;
constexpr int kData = 0, kScales = 1;

/// A layout of a matrix: the shape of its array, and where a row and column lie in it.
struct MatrixLayout {
  std::function<Indices(const Index& rows, const Index& columns)> shape, place;
};

MatrixLayout row_major() {
  const auto same = [](const Index& row, const Index& column) { return Indices{row, column}; };
  return {same, same};
}

MatrixLayout data_layout(DataLayout layout, Scalar element) {
  if (layout == DataLayout::shuffled) {
    const int run = 16 / byte_size(element);
    return {
        [=](const Index& n, const Index& k) { return Indices{ceil_div(n, 16), ceil_div(k, run), 16 * run}; },
        [=](const Index& n, const Index& k) { return Indices{n / 16, k / run, n % 16 * run + k % run}; }};
  }
  if (layout == DataLayout::k_major) {
    const int slab = 128 / byte_size(element);
    return {[=](const Index& n, const Index& k) { return Indices{ceil_div(k, slab), n, slab}; },
            [=](const Index& n, const Index& k) { return Indices{k / slab, n, k % slab}; }};
  }
  return row_major();
}

MatrixLayout scale_layout(ScaleLayout layout) {
  if (layout == ScaleLayout::row_major) return row_major();
  return {[](const Index& r, const Index& g) { return Indices{ceil_div(r, 32), ceil_div(g, 8), 256}; },
          [](const Index& r, const Index& g) {
            return Indices{r / 32, g / 8, g % 4 * 64 + r % 16 * 4 + g % 8 / 4 * 2 + r % 32 / 16};
          }};
}

/// Where a matrix's f32 factors lie.
MatrixLayout factor_layout(Scaling scaling) {
  if (scaling == Scaling::tensor) {
    return {[](const Index&, const Index&) { return Indices{1}; },
            [](const Index&, const Index&) { return Indices{0}; }};
  }
  const auto by_row = [](const Index& row, const Index&) { return Indices{row}; };
  if (scaling == Scaling::row) return {by_row, by_row};
  const int rows = scaling == Scaling::block128 ? 128 : 1;
  return {[=](const Index& n, const Index& k) { return Indices{ceil_div(n, rows), ceil_div(k, 128)}; },
          [=](const Index& n, const Index& k) { return Indices{n / rows, k / 128}; }};
}

Encoding plain(const Packing& packing) {
  const Scalar element = storage_type(packing.format);
  const MatrixLayout data = data_layout(packing.layout, element), factors = factor_layout(packing.scaling);
  const bool has_factors = packing.scaling != Scaling::none;
  const auto parts = [=](const Indices& sizes) {
    std::vector<Part> all = {{"", element, data.shape(sizes[0], sizes[1])}};
    if (has_factors) all.push_back({"_scale", f32, factors.shape(sizes[0], sizes[1])});
    return all;
  };
  const auto decode = [=](const PartReader& read_part, const Indices& at) {
    const Tile values = read_part(kData, data.place(at[0], at[1]));
    return has_factors ? scaled(values, read_part(kScales, factors.place(at[0], at[1]))) : values;
  };
  return {std::string(to_string(packing.format)), {1, 1}, parts, decode};
}

Encoding microscaled(const Packing& packing) {
  const Scalar element = storage_type(packing.format);
  const int per_byte = packing.format == Format::mxfp4 ? 2 : 1;
  const MatrixLayout data = data_layout(packing.layout, element), scales = scale_layout(packing.scale_layout);
  const auto parts = [=](const Indices& sizes) {
    return std::vector<Part>{{"", element, data.shape(sizes[0], sizes[1] / per_byte)},
                             {"_scale", u8, scales.shape(sizes[0], sizes[1] / kBlock)}};
  };
  const auto decode = [=](const PartReader& read_part, const Indices& at) {
    const Index &n = at[0], &k = at[1];
    const Tile bytes = read_part(kData, data.place(n, k / per_byte));
    return block_scaled(bytes, read_part(kScales, scales.place(n, k / kBlock)), k);
  };
  return {std::string(to_string(packing.format)), {1, kBlock}, parts, decode};
}

Encoding mxfp4_sm90(bool any_scales) {
  const auto parts = [=](const Indices& sizes) {
    std::vector<Part> all = {{"", u32, {ceil_div(sizes[0], 64), ceil_div(sizes[1], 64), 17, 32}}};
    if (!any_scales) all.push_back({"_row_scale", f32, {sizes[0]}});
    return all;
  };
  const auto decode = [=](const PartReader& read_part, const Indices& at) {
    const Index n = at[0] % 64, k = at[1] % 64;
    const auto read_word = [&](const Index& line, const Index& word) {
      return read_part(kData, {at[0] / 64, at[1] / 64, line, word});
    };
    const Tile codes = read_word(n / 16 * 4 + n % 8 / 2, n % 2 * 16 + k % 8 / 2 * 4 + k / 16);
    const Tile scales = read_word(16, n / 16 * 8 + n % 8);
    // Three codes of each half lie a shift from their fields. One product gathers the fourth's scattered
    // bits.
    const Index slot = n % 16 / 8 + k % 16 / 8 * 2;
    const Tile fields =
        select(slot == 3, ((codes >> 8) & 0x006C006C) * 0x421, codes << (slot * 3)) & 0x81C081C0;
    const Tile tiny = as_bf16(fields >> (k % 2 * 16));
    const Index row_shift = n % 16 / 8 * 16;
    if (any_scales)
      return scaled(lang::quarter_of_fp4(tiny, (scales >> (row_shift + k / kBlock * 8)) & 0xFF), 4.0);
    const Tile exponents = select(k < kBlock, scales << 7, scales >> 1) & 0x7F807F80;
    return scaled(tiny * as_bf16(exponents >> row_shift), read_part(kScales, {at[0]}));
  };
  return {"mxfp4", {1, kBlock}, parts, decode};
}

Encoding mxfp4_sm90_fp8() {
  Encoding encoding = mxfp4_sm90(false);
  encoding.decode = [](const PartReader& read_part, const Indices& at) {
    const Index n = at[0] % 64, k = at[1] % 64, lower = n % 16 / 8, block = k / kBlock,
                half = k % kBlock / 16;
    const auto read_word = [&](const Index& line, const Index& word) {
      return read_part(kData, {at[0] / 64, at[1] / 64, line, word});
    };
    const Tile codes = read_word(n / 16 * 4 + n % 8 / 2, n % 2 * 16 + k % 16 / 4 * 4 + block * 2 + lower);
    // The eight magnitudes in e4m3, with the block's exponent added to all but zero.
    const Tile exponent = (read_word(16, n / 16 * 8 + n % 8) >> (lower * 16 + block * 8)) & 0xFF;
    const Tile small = exponent * 0x08080800 + 0x14100800, large = exponent * 0x08080808 + 0x24201C18;
    const Tile four = lang::permute_bytes(small, large, (codes & 0x77777777) >> (half * 16)) |
                      ((codes << (half * 4)) & 0x80808080);
    return scaled(bitcast(cast(four >> (k % 4 * 8), u8), Scalar::e4m3), read_part(kScales, {at[0]}));
  };
  return encoding;
}

}  // namespace

Encoding encoding_of(const Packing& packing) {
  const bool native = is_sm90_layout(packing.layout);
  if (native && packing.format != Format::mxfp4)
    fail("the native layouts of sm_90a hold only mxfp4; use row_major");
  if (packing.scaling != Scaling::none && !is_fp8(packing.format)) {
    fail("{} takes no {} scales; only 8-bit floats do", to_string(packing.format),
         to_string(packing.scaling));
  }
  if (packing.layout == DataLayout::sm90_native_fp8) return mxfp4_sm90_fp8();
  if (native) return mxfp4_sm90(packing.layout == DataLayout::sm90_native_wide);
  return is_mx(packing.format) ? microscaled(packing) : plain(packing);
}

}  // namespace swell
