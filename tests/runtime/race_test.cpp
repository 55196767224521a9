#include "runtime/race.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace swell::test {
namespace {

using testing::ElementsAre;

/// A race whose heats give these times, one list after the other.
runtime::RaceResult race_with(const std::vector<std::vector<double>>& heats, std::size_t seeded) {
  std::size_t heat = 0;
  runtime::RaceResult result =
      runtime::race(heats.front().size(), seeded, [&](const std::vector<std::size_t>& numbers, int) {
        std::vector<double> times;
        times.reserve(numbers.size());
        for (const std::size_t number : numbers) times.push_back(heats.at(heat).at(number));
        ++heat;
        return times;
      });
  EXPECT_EQ(heat, heats.size());
  return result;
}

TEST(Races, AreNotWonByALuckyHeat) {
  const runtime::RaceResult result =
      race_with({{20, 30, 19, 12, 18, 13, 14}, {21, 31, 1, 25, 1, 22, 16}, {23, 32, 1, 1, 1, 1, 17}}, 2);
  EXPECT_EQ(result.winner, 6);
  EXPECT_THAT(result.microseconds, ElementsAre(23, 32, 19, 25, 18, 22, 17));
}

TEST(Races, AreNotWonByALuckyFinal) {
  const runtime::RaceResult result = race_with({{100, 120, 88}, {101, 1, 102}}, 1);
  EXPECT_EQ(result.winner, 0);
  EXPECT_THAT(result.microseconds, ElementsAre(101, 120, 102));
}

TEST(Races, LetASeededContenderRecover) {
  EXPECT_EQ(race_with({{20, 30, 11, 12, 13, 14}, {20, 15, 21, 22, 23, 1}, {20, 16, 1, 1, 1, 1}}, 2).winner,
            1);
}

TEST(Races, LeaveTheFirstItsPlaceAgainstASmallGain) {
  EXPECT_EQ(race_with({{100, 99.5, 120}}, 1).winner, 0);
  EXPECT_EQ(race_with({{100, 98.5, 120}, {100, 98.5, 1}}, 1).winner, 1);
}

}  // namespace
}  // namespace swell::test
