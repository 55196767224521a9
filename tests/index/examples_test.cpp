// Simplifications that the compiler relies on being made.
#include <gmock/gmock.h>

#include "common/errors.h"
#include "index/condition.h"

namespace swell::test {
namespace {

Expr below(int id, std::int64_t limit) { return Expr::symbol(id, {0, limit - 1}); }

TEST(Index, TheShuffledScaleOffsetBecomesLinearUnderItsAssumption) {
  const Expr k = Expr::symbol(0, {0, 1 << 30}), q = below(1, 1 << 20), b = below(2, 1 << 20),
             step = below(3, 1 << 20);
  const Expr h = below(4, 2), r = below(5, 16), u = below(6, 2), g = below(7, 4);
  const Expr row = 32 * b + 16 * h + r, group = 8 * step + 4 * u + g;
  const Expr block = row / 32 * ceil_div(k / 32, 8) + group / 8;
  const Expr general = 256 * block + 64 * (group % 4) + 4 * (row % 16) + 2 * (group / 4 % 2) + row / 16 % 2;

  const Expr offset = substitute(general, 0, 256 * q);
  EXPECT_EQ(offset, 256 * b * q + 256 * step + 64 * g + 4 * r + 2 * u + h) << to_string(offset);
  EXPECT_EQ(stride_along(offset, 3), Expr(256));
  EXPECT_EQ(stride_along(offset, 4), Expr(1));
  EXPECT_EQ(stride_along(offset, 6), Expr(2));
}

TEST(Index, AQuotientAndItsRemainderRecombine) {
  const Expr x = Expr::symbol(0);
  EXPECT_EQ(x / 12 * 36 + x % 12 * 3, x * 3);
}

TEST(Index, ALowDigitIsPeeledOff) {
  const Expr x = below(0, 1000), digit = below(1, 4);
  EXPECT_EQ((4 * x + digit) / 32, x / 8);
  EXPECT_EQ((4 * x + digit) % 32, x % 8 * 4 + digit);
}

TEST(Index, HasNoStrideThroughARemainder) { EXPECT_EQ(stride_along(below(0, 100) % 8, 0), std::nullopt); }

TEST(Index, ThatOverflowsIsRefused) {
  EXPECT_THAT(error_of([] { below(0, 9) * (1LL << 40) * (1LL << 40); }), testing::HasSubstr("64 bits"));
}

TEST(Condition, IsTheSameForNeighboursUnderAnAlignedBound) {
  const Expr size = 8 * below(0, 1000), first = 8 * below(1, 1000);
  EXPECT_EQ(index::normalize_condition(size - 1 - first), index::normalize_condition(size - 1 - (first + 7)));
  EXPECT_NE(index::normalize_condition(size - 1 - first), index::normalize_condition(size - 1 - (first + 8)));
}

TEST(Condition, FollowsFromALoopsBound) {
  const Expr steps = below(0, 1000), step = below(1, 1000), inside = below(2, 64);
  const std::vector<Expr> facts = {steps - 1 - step};
  EXPECT_TRUE(index::proves(64 * steps - 1 - (64 * step + inside), facts));
  EXPECT_FALSE(index::proves(64 * steps - 2 - (64 * step + inside), facts));
}

}  // namespace
}  // namespace swell::test
