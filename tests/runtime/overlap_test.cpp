#include "runtime/overlap.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <random>
#include <set>

namespace swell::runtime {
namespace {

/// The memory is never touched.
ArrayView view_at(std::int64_t address, Scalar type, Shape shape, Shape strides) {
  return {std::bit_cast<void*>(address), type, std::move(shape), std::move(strides)};
}

ArrayView random_view(std::mt19937& random) {
  const Scalar type = std::array{u8, f16, f32}.at(random() % 3);
  ArrayView view = view_at(4096 + random() % 24 * byte_size(type), type, {}, {});
  for (std::size_t axes = random() % 4; axes > 0; --axes) {
    view.shape.push_back(random() % 16 == 0 ? 0 : 1 + random() % 4);
    view.strides.push_back(random() % 14);
  }
  return view;
}

std::multiset<std::int64_t> bytes_in(const ArrayView& view) {
  std::vector<std::int64_t> bytes(byte_size(view.type));
  std::iota(bytes.begin(), bytes.end(), std::bit_cast<std::int64_t>(view.data));
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    std::vector<std::int64_t> repeated;
    for (std::int64_t i = 0; i < view.shape[axis]; ++i) {
      for (const std::int64_t byte : bytes)
        repeated.push_back(byte + i * view.strides[axis] * byte_size(view.type));
    }
    bytes = repeated;
  }
  return {bytes.begin(), bytes.end()};
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  for (int i = 0; i < 5000; ++i) {
    const ArrayView a = random_view(random);
    const ArrayView b = random_view(random);
    const std::multiset<std::int64_t> in_a = bytes_in(a);
    const std::multiset<std::int64_t> in_b = bytes_in(b);
    ASSERT_EQ(overlaps_itself(a), std::ranges::adjacent_find(in_a) != in_a.end()) << "case " << i;
    ASSERT_EQ(overlap(a, b),
              std::ranges::any_of(in_a, [&](std::int64_t byte) { return in_b.contains(byte); }))
        << "case " << i;
  }
}

TEST(Overlap, TellsHugeColumnSlicesApart) {
  const auto columns = [](std::int64_t first, std::int64_t count) {
    return view_at(4096 + 2 * first, f16, {2'000'000'000, count}, {1000, 1});
  };
  EXPECT_FALSE(overlap(columns(0, 400), columns(400, 600)));
  EXPECT_TRUE(overlap(columns(0, 401), columns(400, 600)));
  EXPECT_FALSE(overlaps_itself(columns(0, 1000)));
  EXPECT_TRUE(overlaps_itself(columns(0, 1001)));
}

}  // namespace
}  // namespace swell::runtime
