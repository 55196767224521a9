#pragma once

#include <functional>
#include <vector>

namespace swell::runtime {

/// Times the contenders with these numbers in turns, for that many rounds.
using Heat = std::function<std::vector<double>(const std::vector<std::size_t>& numbers, int rounds)>;

struct RaceResult {
  /// Of each contender, from its last heat.
  std::vector<double> microseconds;
  std::size_t winner = 0;
};

/// Finds the fastest of `count` contenders. The least of many times is partly luck, and clocks swing within a
/// long round. So the fastest few meet the first `seeded` again in a final of more and shorter rounds.
/// Contender 0 wins unless another gains more than noise would, there and in a longer rematch with the
/// seeded.
RaceResult race(std::size_t count, std::size_t seeded, const Heat& time);

}  // namespace swell::runtime
