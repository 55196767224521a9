#include "support/sizes.h"

#include <gtest/gtest.h>

#include <limits>
#include <vector>

namespace swell {
namespace {

constexpr std::int64_t kLargest = std::numeric_limits<std::int64_t>::max();
using Sizes = std::vector<std::int64_t>;

TEST(Sizes, DivisionRoundsUpWithoutOverflow) {
  EXPECT_EQ(ceil_div(0, 16), 0);
  EXPECT_EQ(ceil_div(16, 16), 1);
  EXPECT_EQ(round_up(17, 16), 32);
  EXPECT_EQ(ceil_div(kLargest, 2), 1LL << 62);
}

TEST(Sizes, OverflowGivesNothing) {
  EXPECT_EQ(checked_multiply(1LL << 31, 1LL << 31), 1LL << 62);
  EXPECT_EQ(checked_multiply(1LL << 32, 1LL << 31), std::nullopt);
}

TEST(Sizes, AZeroDoesNotHideABadSize) {
  EXPECT_EQ(checked_volume(Sizes{}, 4), 4);
  EXPECT_EQ(checked_volume(Sizes{3, 5}, 2), 30);
  EXPECT_EQ(checked_volume(Sizes{3, 0}), 0);
  EXPECT_EQ(checked_volume(Sizes{0, -1}), std::nullopt);
  EXPECT_EQ(checked_volume(Sizes{0, 1LL << 40, 1LL << 40}), std::nullopt);
}

}  // namespace
}  // namespace swell
