#include "swell/array.h"

#include <gmock/gmock.h>

#include <utility>

#include "common/errors.h"

namespace swell {
namespace {

using test::error_of;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using Values = std::vector<double>;

TEST(Array, StartsZeroedAndAligned) {
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{3, 5}, Shape{1 << 18}}) {
    const Array array(f32, shape);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(array.view().data) % 256, 0);
    EXPECT_THAT(array.to_doubles(), Each(0));
  }
  EXPECT_EQ(Array(f32, {}).size(), 1);
}

TEST(Array, ACopyIsIndependentAndAMoveKeepsTheAddress) {
  Array original = Array::from_doubles(i32, {2}, Values{1, -2});
  Array copy;
  copy = original;
  EXPECT_EQ(copy, original);
  copy.as<std::int32_t>()[0] = 7;
  EXPECT_THAT(original.to_doubles(), ElementsAre(1, -2));
  const void* address = original.view().data;
  const Array moved = std::move(original);
  EXPECT_EQ(moved.view().data, address);
}

TEST(Array, CopiesStridedViews) {
  std::vector<std::uint16_t> data = {0, 1, 2, 3, 4, 5};
  EXPECT_THAT(Array({data.data(), u16, {2, 2}, {3, 1}}).to_doubles(), ElementsAre(0, 1, 3, 4));
  EXPECT_THAT(Array({data.data(), u16, {3, 2}, {1, 3}}).to_doubles(), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(Array({&data[5], u16, {2, 2}, {0, -2}}).to_doubles(), ElementsAre(5, 3, 5, 3));
}

TEST(Array, RoundsFloatsButNotIntegers) {
  EXPECT_THAT(Array::from_doubles(bf16, {2}, Values{257, -259}).to_doubles(), ElementsAre(256, -260));
  EXPECT_THAT(error_of([] { Array::from_doubles(u8, {1}, Values{256}); }), HasSubstr("u8 cannot hold 256"));
  EXPECT_THAT(error_of([] { Array::from_doubles(i32, {1}, Values{0.5}); }), HasSubstr("i32 cannot hold 0.5"));
  EXPECT_THAT(error_of([] { Array::from_doubles(Scalar::u64, {1}, Values{-1}); }),
              HasSubstr("cannot hold -1"));
}

TEST(Array, RefusesImpossibleSizes) {
  EXPECT_THAT(error_of([] { return Array(f32, {-1, 2}); }), HasSubstr("f32 [-1, 2]"));
  EXPECT_THAT(error_of([] { return Array(f32, {1LL << 31, 1LL << 31}); }), HasSubstr("overflow"));
  EXPECT_THAT(error_of([] { Array::from_doubles(f32, {3}, Values{1}); }),
              HasSubstr("takes 3 values, but got 1"));
  float value = 0;
  EXPECT_THAT(error_of([&] { return Array({&value, f32, {1, 1}, {1}}); }), HasSubstr("has 1 strides"));
}

}  // namespace
}  // namespace swell
