#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"
#include "swell/packed.h"

namespace swell {
namespace {

using test::error_of;
using testing::HasSubstr;

constexpr Packing kRowMajor = {Format::mxfp4};
constexpr Packing kShuffled = {Format::mxfp4, DataLayout::shuffled, ScaleLayout::shuffled};

ArrayView reshaped(const Array& array, Scalar type, const Shape& shape) {
  return {array.view().data, type, shape};
}

TEST(Wrap, TakesShuffledArraysInTheShapesThatOtherLibrariesKeep) {
  // A larger matrix supplies padding that is not zero: 256 rows of 16 scales, and 48 rows of data.
  const PackedMatrix large = test::random_mxfp4(256, 512, 1, 0, 255);
  const PackedMatrix padded = wrap(kRowMajor, 48, 288, {large.part("").view().data, u8, {48, 144}, {256, 1}},
                                   reshaped(large.part("_scale"), u8, {256, 16}));
  const PackedMatrix expected =
      wrap(kRowMajor, 33, 288, reshaped(padded.part(""), u8, {33, 144}), padded.part("_scale").view());
  const Array data = pack(padded, DataLayout::shuffled).part("");
  const Array scales = pack(large, DataLayout::row_major, ScaleLayout::shuffled).part("_scale");

  for (const Shape& shape : {Shape{256, 16}, Shape{8, 512}, Shape{8, 2, 256}, Shape{4096}}) {
    const PackedMatrix wrapped =
        wrap(kShuffled, 33, 288, reshaped(data, u8, {48, 144}), reshaped(scales, Scalar::e8m0, shape));
    EXPECT_EQ(wrapped.part("").shape(), (Shape{3, 9, 256}));
    EXPECT_EQ(wrapped.part("_scale").shape(), (Shape{2, 2, 256}));
    EXPECT_EQ(unpack(wrapped), expected);
  }
  EXPECT_EQ(expected.part("_scale").as<std::uint8_t>()[2 * 9 + 8],
            large.part("_scale").as<std::uint8_t>()[2 * 16 + 8]);
}

std::string refusal(Packing packing, const Array& data, const Array& scales) {
  return error_of([&] { wrap(packing, 32, 256, data.view(), scales.view()); });
}

TEST(Wrap, RefusesDataOfAnotherSizeOrType) {
  const Array scales(u8, {32, 8});
  EXPECT_THAT(refusal(kRowMajor, Array(u8, {128, 32}), scales),
              HasSubstr("the data of a 32 x 256 mxfp4 matrix in the row_major layout must be u8 [32, 128], "
                        "but got u8 [128, 32]"));
  EXPECT_THAT(refusal(kRowMajor, Array(Scalar::e4m3, {32, 128}), scales), HasSubstr("but got e4m3"));
  EXPECT_THAT(refusal(kShuffled, Array(u8, {32, 127}), scales), HasSubstr("must be u8 [2, 8, 256]"));
  EXPECT_THAT(refusal(kShuffled, Array(u8, {32, 144}), scales), HasSubstr("must be u8 [2, 8, 256]"));
}

TEST(Wrap, RefusesScalesThatAreTooFewOrHaveOtherBlocks) {
  const Array data(u8, {32, 128});
  for (const Packing& packing : {kRowMajor, kShuffled}) {
    EXPECT_THAT(refusal(packing, data, Array(u8, {31, 8})), HasSubstr("the scales of"));
    EXPECT_THAT(refusal(packing, data, Array(u8, {32, 16})), HasSubstr("but got u8 [32, 16]"));
    EXPECT_THAT(refusal(packing, data, Array(f32, {32, 8})), HasSubstr("but got f32"));
  }
}

TEST(Wrap, RefusesMissingAndUnusedScales) {
  EXPECT_THAT(error_of([] { wrap(kRowMajor, 1, 32, Array(u8, {1, 16}).view()); }),
              HasSubstr("its data and its scales"));
  EXPECT_THAT(refusal({Format::bf16}, Array(bf16, {32, 256}), Array(u8, {32, 8})),
              HasSubstr("no separate scales"));
}

TEST(Wrap, RefusesSizesThatOverflow) {
  EXPECT_THAT(error_of([] { wrap({Format::f32}, 1LL << 40, 1LL << 40, {}); }), HasSubstr("overflow"));
  EXPECT_THAT(error_of([] { wrap({Format::f32}, -1, 4, {}); }), HasSubstr("-1 x 4"));
}

}  // namespace
}  // namespace swell
