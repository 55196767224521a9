// Each layout against its formula in docs/formats.md, written out for one byte or one bit at a time.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/errors.h"
#include "common/matrices.h"
#include "swell/packed.h"

namespace swell {
namespace {

using test::error_of;
using test::random_mxfp4;
using testing::HasSubstr;

int tiles(int size, int tile) { return (size + tile - 1) / tile; }

/// Moves byte k of row n to `offset(n, k)` in a zeroed array.
template <class Offset>
Array scatter(const Array& row_major, const Shape& shape, Offset offset) {
  Array result(row_major.type(), shape);
  const int row_bytes = row_major.shape()[1] * byte_size(row_major.type());
  for (int i = 0; i < std::ssize(row_major.bytes()); ++i) {
    result.bytes()[offset(i / row_bytes, i % row_bytes)] = row_major.bytes()[i];
  }
  return result;
}

Array reference_data(const Array& data, DataLayout layout) {
  const int element = byte_size(data.type());
  const int rows = data.shape()[0];
  const int row_bytes = data.shape()[1] * element;
  if (layout == DataLayout::k_major) {
    return scatter(data, {tiles(row_bytes, 128), rows, 128 / element},
                   [&](int n, int k) { return k / 128 * rows * 128 + n * 128 + k % 128; });
  }
  const int padded = tiles(row_bytes, 16) * 16;
  return scatter(data, {tiles(rows, 16), padded / 16, 256 / element},
                 [&](int n, int k) { return n / 16 * 16 * padded + k / 16 * 256 + n % 16 * 16 + k % 16; });
}

Array reference_shuffled_scales(const Array& scales) {
  const int padded = tiles(scales.shape()[1], 8) * 8;
  return scatter(scales, {tiles(scales.shape()[0], 32), padded / 8, 256}, [&](int r, int g) {
    return r / 32 * 32 * padded + g / 8 * 256 + g % 4 * 64 + r % 16 * 4 + g % 8 / 4 * 2 + r % 32 / 16;
  });
}

std::vector<Array> reference_sm90(const PackedMatrix& matrix, bool is_wide) {
  // For each slot, where bits 0 to 3 of a code go.
  constexpr std::array<std::array<int, 4>, 4> kPlaces = {
      {{6, 7, 8, 15}, {3, 4, 5, 12}, {0, 1, 2, 9}, {14, 10, 11, 13}}};
  const int rows = matrix.rows();
  const int columns = matrix.columns();
  const auto data = matrix.part("").as<std::uint8_t>();
  Array packed(u32, {tiles(rows, 64), tiles(columns, 64), 17, 32});
  Array factors(f32, {rows});
  for (int row = 0; row < rows; ++row) {
    const auto scales = matrix.part("_scale").as<std::uint8_t>().subspan(row * columns / 32, columns / 32);
    const int shift = scales.empty() ? 0 : std::max(0, std::ranges::max(scales) - 128);
    factors.as<float>()[row] = std::pow(2.0F, shift);
    for (int column = 0; column < columns; ++column) {
      const auto chunk =
          packed.as<std::uint32_t>().subspan((row / 64 * tiles(columns, 64) + column / 64) * 544);
      const int n = row % 64;
      const int k = column % 64;
      const unsigned code = data[(row * columns + column) / 2] >> k % 2 * 4;
      for (int bit = 0; bit < 4; ++bit) {
        const int place = 16 * (k % 2) + kPlaces[n % 16 / 8 + 2 * (k % 16 / 8)][bit];
        chunk[n / 16 * 128 + n % 8 * 16 + k % 8 / 2 * 4 + k / 16] |= (code >> bit & 1) << place;
      }
      const unsigned scale = scales[column / 32] + (is_wide ? 0 : 126 - shift);
      chunk[512 + n / 16 * 8 + n % 8] |= scale << 8 * (2 * (n % 16 / 8) + k / 32);
    }
  }
  return is_wide ? std::vector{packed} : std::vector{packed, factors};
}

int pick(int begin, int end) { return *rc::gen::resize(100, rc::gen::inRange(begin, end)); }

RC_GTEST_PROP(Pack, PermutedMxfp4FollowsTheFormulas, (std::uint32_t seed, bool is_shuffled)) {
  const DataLayout layout = is_shuffled ? DataLayout::shuffled : DataLayout::k_major;
  const PackedMatrix matrix = random_mxfp4(pick(0, 140), 32 * pick(0, 19), seed, 0, 255);
  const PackedMatrix packed = pack(matrix, layout, ScaleLayout::shuffled);
  RC_ASSERT(packed.part("") == reference_data(matrix.part(""), layout));
  RC_ASSERT(packed.part("_scale") == reference_shuffled_scales(matrix.part("_scale")));
  RC_ASSERT(unpack(packed) == matrix);
  RC_ASSERT(pack(packed, layout).part("_scale") == matrix.part("_scale"));
  RC_ASSERT(pack(packed, DataLayout::row_major, ScaleLayout::shuffled).part("") == matrix.part(""));
}

RC_GTEST_PROP(Pack, PermutedFloatsFollowTheFormulas, (std::uint32_t seed, bool is_shuffled, bool is_f32)) {
  const DataLayout layout = is_shuffled ? DataLayout::shuffled : DataLayout::k_major;
  const Array data = test::random_bytes(is_f32 ? f32 : bf16, {pick(0, 80), pick(0, 140)}, seed);
  const PackedMatrix matrix =
      wrap({is_f32 ? Format::f32 : Format::bf16}, data.shape()[0], data.shape()[1], data.view());
  const PackedMatrix packed = pack(matrix, layout);
  RC_ASSERT(packed.part("") == reference_data(data, layout));
  RC_ASSERT(unpack(packed) == matrix);
}

RC_GTEST_PROP(Pack, Sm90LayoutsFollowTheFormulas, (std::uint32_t seed, bool is_wide)) {
  const int highest = is_wide ? 255 : pick(100, 145);
  const PackedMatrix matrix = random_mxfp4(pick(0, 140), 32 * pick(0, 6), seed, is_wide ? 0 : 11, highest);
  const Packing packing = {Format::mxfp4, is_wide ? DataLayout::sm90_native_wide : DataLayout::sm90_native};
  const PackedMatrix packed = pack(matrix, packing.layout, ScaleLayout::shuffled);
  RC_ASSERT(packed ==
            PackedMatrix(packing, matrix.rows(), matrix.columns(), reference_sm90(matrix, is_wide)));
  RC_ASSERT(packed.packing() == packing);
  RC_ASSERT(unpack(packed) == matrix);
}

/// One row of two blocks. The second is ones; the first is `first_byte` throughout.
PackedMatrix two_blocks(int first_scale, int second_scale, int first_byte = 0x22) {
  std::vector<std::uint8_t> data(32, 0x22);
  std::fill_n(data.begin(), 16, first_byte);
  const Array scales =
      Array::from_doubles(u8, {1, 2}, std::vector<double>{1.0 * first_scale, 1.0 * second_scale});
  return wrap({Format::mxfp4}, 1, 64, {data.data(), u8, {1, 32}}, scales.view());
}

TEST(NativeLayout, IsTheFastOneUpToTheEdgesOfItsPrecondition) {
  for (const PackedMatrix& matrix : {two_blocks(0, 133), two_blocks(11, 144), two_blocks(0, 144, 0x80)}) {
    ASSERT_EQ(native_layout("sm_90a", matrix), DataLayout::sm90_native);
    EXPECT_EQ(unpack(pack(matrix, DataLayout::sm90_native)), matrix);
  }
  for (const PackedMatrix& matrix :
       {two_blocks(0, 134), two_blocks(10, 144, 0x10), two_blocks(145, 145), two_blocks(255, 127, 0)}) {
    EXPECT_EQ(native_layout("sm_90a", matrix), DataLayout::sm90_native_wide);
    EXPECT_EQ(native_layout("sm_90a", pack(matrix, DataLayout::k_major, ScaleLayout::shuffled)),
              DataLayout::sm90_native_wide);
  }
}

TEST(NativeLayout, AskingForTheFastOneSaysWhyItCannotBe) {
  EXPECT_THAT(
      error_of([] { pack(two_blocks(127, 150), DataLayout::sm90_native); }),
      HasSubstr("row 0 has the scale byte 150, and the limit is 144; use native or sm90_native_wide"));
  EXPECT_THAT(error_of([] { pack(two_blocks(3, 140), DataLayout::sm90_native); }),
              HasSubstr("scale bytes 3 and 140, which may be at most 133 apart"));
}

TEST(NativeLayout, ForEightBitProductsNeedsScalesWithin11OfEachOther) {
  for (const PackedMatrix& matrix :
       {two_blocks(0, 11), two_blocks(3, 1), two_blocks(254, 243), two_blocks(0, 200, 0x80),
        two_blocks(254, 20, 0), random_mxfp4(70, 160, 1, 120, 131)}) {
    ASSERT_EQ(native_layout("sm_90a", matrix, 8), DataLayout::sm90_native_fp8);
    EXPECT_EQ(unpack(pack(matrix, DataLayout::sm90_native_fp8)), matrix);
  }
  EXPECT_EQ(native_layout("sm_90a", two_blocks(115, 127), 8), DataLayout::sm90_native);
  EXPECT_EQ(native_layout("sm_90a", two_blocks(255, 250, 0), 8), DataLayout::sm90_native_wide);
  EXPECT_THAT(error_of([] { pack(two_blocks(115, 127), DataLayout::sm90_native_fp8); }),
              HasSubstr("scale bytes 115 and 127, which may be at most 11 apart"));
}

TEST(NativeLayout, SixteenBitFormatsStayRowMajor) {
  const PackedMatrix matrix = wrap({Format::f16}, 2, 64, Array(f16, {2, 64}).view());
  EXPECT_EQ(native_layout("sm_90a", matrix), DataLayout::row_major);
  EXPECT_THAT(error_of([&] { pack(matrix, DataLayout::sm90_native); }), HasSubstr("only mxfp4, not f16"));
  EXPECT_THAT(error_of([&] { native_layout("sm_80", matrix); }), HasSubstr("'sm_80'"));
}

TEST(NativeLayout, UnpackingRefusesARowFactorThatPackingNeverGives) {
  const PackedMatrix packed = pack(two_blocks(127, 127), DataLayout::sm90_native);
  for (const double factor : {0.0, 0.5, 3.0, -1.0, std::nan("")}) {
    const Array factors = Array::from_doubles(f32, {1}, std::vector{factor});
    const PackedMatrix damaged = wrap(packed.packing(), 1, 64, packed.part("").view(), factors.view());
    EXPECT_THAT(error_of([&] { unpack(damaged); }),
                HasSubstr("row 0 of an sm90_native matrix has the factor"));
  }
}

}  // namespace
}  // namespace swell
