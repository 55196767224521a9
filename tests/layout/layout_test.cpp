// Layouts against enumeration of what each wave, lane and register holds.
#include "layout/layout.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <map>
#include <set>

namespace swell::test {
namespace {

using layout::Axis;
using layout::Layout;
using layout::Level;
using Axes = std::vector<Axis>;
using Coordinates = std::vector<std::int64_t>;

/// For each thread, the elements in its registers.
using Holdings = std::vector<std::vector<Coordinates>>;

/// Counts through the digits like an odometer, without the layout's own functions.
Holdings enumerate(const Layout& layout, const Axes& axes) {
  const auto through = [&](Level level, std::vector<Coordinates> all) {
    for (const layout::Digit& digit : layout.digits) {
      if (digit.level != level) continue;
      const std::size_t period = all.size();
      for (std::size_t i = period; i < period * digit.count; ++i) {
        Coordinates next = all[i - period];
        for (std::size_t axis = 0; axis < axes.size(); ++axis)
          next[axis] += axes[axis].dim == digit.dim ? digit.stride : 0;
        all.push_back(next);
      }
    }
    return all;
  };
  Holdings holdings;
  for (const Coordinates& first : through(Level::wave, through(Level::lane, {Coordinates(axes.size())}))) {
    holdings.push_back(through(Level::offset, through(Level::registers, {first})));
  }
  return holdings;
}

std::vector<std::set<Coordinates>> in_any_order(const Holdings& holdings) {
  std::vector<std::set<Coordinates>> sets;
  for (const std::vector<Coordinates>& held : holdings) sets.emplace_back(held.begin(), held.end());
  return sets;
}

/// Whether every element of the tile is held once for each copy, and nothing else is.
bool holds_evenly(const Layout& layout, const Axes& axes) {
  std::int64_t copies = 1, elements = 1;
  for (const layout::Digit& digit : layout.digits) copies *= digit.dim < 0 ? digit.count : 1;
  for (const Axis& axis : axes) elements *= axis.extent;
  std::map<Coordinates, std::int64_t> times;
  for (const std::vector<Coordinates>& held : enumerate(layout, axes)) {
    for (const Coordinates& element : held) ++times[element];
  }
  return std::ssize(times) == elements && std::ranges::all_of(times, [&](const auto& entry) {
           return entry.second == copies &&
                  std::ranges::equal(entry.first, axes, [](std::int64_t position, const Axis& axis) {
                    return position < axis.extent;
                  });
         });
}

int below(int limit) { return *rc::gen::resize(100, rc::gen::inRange(0, limit)); }

struct Tile {
  Layout layout;
  Axes axes;
};

/// A layout that covers two axes, with its digits in any order.
Tile random_tile() {
  Tile tile{{}, {{0, 1}, {1, 1}}};
  for (int left = 2 + below(5); left > 0; --left) {
    layout::Digit digit{static_cast<Level>(below(3)), 1 + below(3), below(3) - 1, 0};
    if (digit.dim != layout::kCopy) {
      digit.stride = tile.axes[digit.dim].extent;
      tile.axes[digit.dim].extent *= digit.count;
    } else if (digit.level == Level::registers) {
      continue;
    }
    std::vector<layout::Digit>& digits = tile.layout.digits;
    digits.insert(below(2) == 0 ? digits.begin() : digits.end(), digit);
  }
  return tile;
}

RC_GTEST_PROP(Layout, GivesEachRegistersCoordinates, ()) {
  const auto [layout, axes] = random_tile();
  const Holdings holdings = enumerate(layout, axes);
  const std::int64_t lanes = count(layout, Level::lane);
  RC_ASSERT(std::ssize(holdings) == lanes * count(layout, Level::wave));
  RC_ASSERT(std::ssize(holdings[0]) == count(layout, Level::registers));
  const int thread = below(static_cast<int>(holdings.size())),
            number = below(static_cast<int>(holdings[0].size()));
  for (const int dim : {0, 1}) {
    RC_ASSERT(holdings[thread][number][dim] == coordinate(layout, Level::wave, thread / lanes, dim) +
                                                   coordinate(layout, Level::lane, thread % lanes, dim) +
                                                   coordinate(layout, Level::registers, number, dim));
  }
}

RC_GTEST_PROP(Layout, HoldsTheSameWhenNormalized, ()) {
  const auto [layout, axes] = random_tile();
  const Layout normal = normalize(layout);
  RC_ASSERT(enumerate(normal, axes) == enumerate(layout, axes));
  RC_ASSERT(normalize(normal) == normal);
}

RC_GTEST_PROP(Layout, KeepsEachThreadsRowsWhenProjected, ()) {
  const auto [layout, axes] = random_tile();
  const Axes kept = {axes[below(2)]};
  const Layout projected = project(layout, kept);
  RC_ASSERT(in_any_order(enumerate(projected, kept)) == in_any_order(enumerate(layout, kept)));
  RC_ASSERT(holds_evenly(projected, kept));
}

RC_GTEST_PROP(Layout, CoversExactlyWhenEnumerationDoes, ()) {
  auto [layout, axes] = random_tile();
  RC_ASSERT(covers(layout, axes));
  RC_PRE(!layout.empty());
  layout::Digit& digit = layout.digits[below(static_cast<int>(layout.digits.size()))];
  (below(2) == 0 ? digit.stride : digit.count) = 1 + below(4);
  RC_ASSERT(covers(layout, axes) == holds_evenly(layout, axes));
}

RC_GTEST_PROP(Layout, HasTheSameThreadsExactlyWhenTheyHoldTheSame, ()) {
  const auto [layout, axes] = random_tile();
  RC_PRE(!layout.empty());
  Layout other = layout;
  std::swap(other.digits.front(), other.digits[below(static_cast<int>(other.digits.size()))]);
  RC_ASSERT(same_threads(layout, other) ==
            (in_any_order(enumerate(layout, axes)) == in_any_order(enumerate(other, axes))));
}

RC_GTEST_PROP(Blocked, SpreadsAnyTileOverAllThreads, ()) {
  const Axes axes = {{3, 1 + below(12)}, {1, (1 + below(7)) << below(5)}};
  const int waves = 1 + below(4);
  const Layout spread = layout::blocked(axes, 32, waves, 1 << below(4));
  RC_ASSERT(count(spread, Level::lane) == 32);
  RC_ASSERT(count(spread, Level::wave) == waves);
  RC_ASSERT(holds_evenly(spread, axes));
  RC_ASSERT(!has_partial_sums(spread));
}

TEST(Blocked, GivesNeighbouringLanesNeighbouringVectors) {
  const Axes axes = {{0, 64}, {1, 64}};
  const Holdings holdings = enumerate(layout::blocked(axes, 32, 4, 8), axes);
  for (int thread = 0; thread < 128; ++thread) {
    for (int i = 0; i < 8; ++i) EXPECT_EQ(holdings[thread][i], (Coordinates{thread / 8, thread % 8 * 8 + i}));
  }
}

RC_GTEST_PROP(OffsetOf, InvertsTheEnumerationOfMemory, ()) {
  const int panel_bytes = 32 << below(3);
  const Axes axes = {{0, 1 + below(4)}, {1, panel_bytes / 4 * (1 + below(3))}};
  const Layout memory = below(2) == 0 ? layout::dense(axes) : layout::panels(axes, 4, panel_bytes);
  RC_ASSERT(holds_evenly(memory, axes));
  const Expr offset = offset_of(
      memory, axes,
      std::vector{Expr::symbol(0, {0, axes[0].extent - 1}), Expr::symbol(1, {0, axes[1].extent - 1})});
  const std::vector<Coordinates> elements = enumerate(memory, axes).front();
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) {
    RC_ASSERT(index::evaluate(offset, [&](int id) { return elements[i][id]; }) == i);
  }
}

TEST(Swizzle, PermutesWholeChunksWithinEachRow) {
  for (const int row_bytes : {32, 64, 128}) {
    for (int offset = 0; offset < layout::kSwizzlePeriodBytes; ++offset) {
      const std::int64_t moved = layout::swizzle(offset, row_bytes);
      ASSERT_EQ(moved / row_bytes, offset / row_bytes);
      ASSERT_EQ(moved % 16, offset % 16);
      ASSERT_EQ(layout::swizzle(moved + layout::kSwizzlePeriodBytes, row_bytes),
                offset + layout::kSwizzlePeriodBytes);
    }
  }
}

TEST(Swizzle, FreesAColumnOfChunksFromBankConflicts) {
  for (const int row_bytes : {32, 64, 128}) {
    std::vector<std::int64_t> plain, swizzled;
    for (int lane = 0; lane < 32; ++lane) {
      plain.push_back(lane * row_bytes);
      swizzled.push_back(layout::swizzle(lane * row_bytes, row_bytes));
    }
    EXPECT_EQ(layout::bank_conflicts(plain, 16, 32), row_bytes / 16);
    EXPECT_EQ(layout::bank_conflicts(swizzled, 16, 32), 1);
  }
}

TEST(BankConflicts, DoNotCountLanesThatShareAWord) {
  EXPECT_EQ(layout::bank_conflicts(std::vector<std::int64_t>{0, 2, 0, 2}, 2, 32), 1);
  EXPECT_EQ(layout::bank_conflicts(std::vector<std::int64_t>{0, 2, 128, 4}, 2, 32), 2);
}

}  // namespace
}  // namespace swell::test
