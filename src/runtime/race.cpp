#include "runtime/race.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace swell::runtime {
namespace {

constexpr int kHeatRounds = 5, kFinalRounds = 15, kRematchRounds = 45;
constexpr std::size_t kChallengers = 3;
constexpr double kLeastGain = 0.01;

}  // namespace

RaceResult race(std::size_t count, std::size_t seeded, const Heat& time) {
  RaceResult result = {std::vector<double>(count)};
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (count > seeded + kChallengers) {
    result.microseconds = time(numbers, kHeatRounds);
    std::ranges::stable_sort(std::span(numbers).subspan(seeded), {},
                             [&](std::size_t number) { return result.microseconds[number]; });
    numbers.resize(seeded + kChallengers);
  }
  const auto decide = [&](int rounds) {
    const std::vector<double> times = time(numbers, rounds);
    for (std::size_t i = 0; i < numbers.size(); ++i) result.microseconds[numbers[i]] = times[i];
    const auto fastest = std::ranges::min_element(times);
    result.winner = *fastest < times.front() * (1 - kLeastGain) ? numbers[fastest - times.begin()] : 0;
  };
  decide(kFinalRounds);
  if (result.winner == 0) return result;
  numbers.resize(seeded);
  if (result.winner >= seeded) numbers.push_back(result.winner);
  decide(kRematchRounds);
  return result;
}

}  // namespace swell::runtime
