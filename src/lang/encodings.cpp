// The built-in formats and layouts, written as a user would write them. docs/formats.md has the formulas.
#include "support/error.h"
#include "swell/encoding.h"

namespace swell {
namespace {

using Indices = std::vector<Index>;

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

Tile as_bf16(const Tile& bits) { return bitcast(cast(bits, u16), bf16); }

/// An MXFP4 value for any scale byte. `tiny` is the code times 2^-126, which is what its sign, exponent and
/// mantissa bits mean at the bottom of bf16's fields. A quarter of every MXFP4 value is exact in bf16, where
/// the largest values themselves would overflow.
Tile apply_any_scale(const Tile& tiny, const Tile& scale_byte) {
  const Tile scale = as_bf16(select(scale_byte == 255, 0x7FC0, maximum(scale_byte << 7, 0x40)));
  return scaled(tiny * 0x1p124 * scale, 4.0);
}

Encoding plain(Scalar element, DataLayout layout) {
  const MatrixLayout data = data_layout(layout, element);
  return {
      std::string(to_string(element)),
      {1, 1},
      [=](const Indices& sizes) { return std::vector<Part>{{"", element, data.shape(sizes[0], sizes[1])}}; },
      [=](const PartReader& read_part, const Indices& at) {
        return read_part(kData, data.place(at[0], at[1]));
      }};
}

Encoding mxfp4(const Packing& packing) {
  const MatrixLayout data = data_layout(packing.layout, u8), scales = scale_layout(packing.scale_layout);
  const auto parts = [=](const Indices& sizes) {
    return std::vector<Part>{{"", u8, data.shape(sizes[0], sizes[1] / 2)},
                             {"_scale", u8, scales.shape(sizes[0], sizes[1] / kBlock)}};
  };
  const auto decode = [=](const PartReader& read_part, const Indices& at) {
    const Index &n = at[0], &k = at[1];
    // Both codes of a byte are spread to the two halves of a word at once.
    const Tile codes = (cast(read_part(kData, data.place(n, k / 2)), u32) * 0x1001) & 0x000F000F;
    const Tile fields = (codes * 0x1040) & 0x81C081C0;
    return apply_any_scale(as_bf16(fields >> (k % 2 * 16)),
                           cast(read_part(kScales, scales.place(n, k / kBlock)), u32));
  };
  return {"mxfp4", {1, kBlock}, parts, decode};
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
    if (any_scales) return apply_any_scale(tiny, (scales >> (row_shift + k / kBlock * 8)) & 0xFF);
    const Tile exponents = select(k < kBlock, scales << 7, scales >> 1) & 0x7F807F80;
    return scaled(tiny * as_bf16(exponents >> row_shift), read_part(kScales, {at[0]}));
  };
  return {"mxfp4", {1, kBlock}, parts, decode};
}

}  // namespace

Encoding encoding_of(const Packing& packing) {
  const bool native =
      packing.layout == DataLayout::sm90_native || packing.layout == DataLayout::sm90_native_wide;
  if (packing.format == Format::mxfp4) {
    return native ? mxfp4_sm90(packing.layout == DataLayout::sm90_native_wide) : mxfp4(packing);
  }
  if (native) fail("the native layouts of sm_90a hold only mxfp4; use row_major");
  if (packing.format == Format::f32) return plain(f32, packing.layout);
  return plain(packing.format == Format::bf16 ? bf16 : f16, packing.layout);
}

}  // namespace swell
