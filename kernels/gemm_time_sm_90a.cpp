// Tiles run in rounds. A round takes a little longer than the slowest of its products, the cache and memory.
// gemm_tilings_sm_90a.cpp says how the numbers were fitted.
#include "gemm_time_sm_90a.h"

#include <algorithm>
#include <cmath>

namespace swell::kernels {
namespace {

constexpr double kProcessors = kSm90Processors, kMemoryBytesPerNs = 3050;
// The higher one of these is, the more of the smaller cost hides under the larger.
constexpr double kCacheOverlap = 5.84, kMemoryOverlap = 4.31;
// Neighbouring workgroups share their requests for a, so b weighs more; less so in clusters along M, or in a
// tall grid.
constexpr double kWeightOfB = 2.19, kWeightOfClusteredA = 1.6, kWeightOfHeight = 0.212;
// How much of b each further row of tiles fetches from memory again. A stream's workgroups are at different
// steps, and so fetch all of theirs, and this much of a.
constexpr double kRefetchedB = 0.177, kRefetchedA = 0.106;
// Joining a split sum: its ticket, each element that exists, and each element of each part.
constexpr double kJoinNs = 1060, kJoinElementNs = 0.0917, kJoinPartNs = 0.0397, kStreamJoinFactor = 1.86;
// What a grid loses that finds its parts at launch.
constexpr double kLaunchSplitNs = 364;
// The copy engine fills in zeros past the batch's end slowly, under this share of a step.
constexpr double kZeroBytesPerNs = 86.1, kShareUnderZeros = 0.391;
// How much longer the steps of a cluster take whose last row of tiles lies past the batch's end.
constexpr double kEmptyClusterShare = 0.02;
constexpr double kRingBytes = 220'000, kMostSlots = 8;

double overlapped(double first, double second, double sharpness) {
  return first * std::pow(1 + std::pow(second / first, sharpness), 1 / sharpness);
}

double bytes_per_element(const Packing& packing) {
  return (bits_of(packing) + (is_mx(packing.format) ? 0.25 : 0)) / 8;
}

}  // namespace

double estimate_ns(const GemmProblem& problem, const Measurements& measured, const GemmPlan& plan,
                   std::int64_t m) {
  const Tiling& tiling = plan.tiling;
  const auto batch = static_cast<double>(m), n = static_cast<double>(problem.n.value_or(1)),
             k = static_cast<double>(problem.k.value_or(1));
  const auto tokens = static_cast<double>(tiling.tile[0]), rows = static_cast<double>(tiling.tile[1]),
             depth = static_cast<double>(tiling.tile[2]);
  const auto [along_m, along_n] = tiling.cluster;
  const double a_bytes = bytes_per_element(problem.a), b_bytes = bytes_per_element(problem.b);

  const double height = std::ceil(batch / tokens / along_m) * along_m,
               width = std::ceil(n / rows / along_n) * along_n;
  const double count = height * width, whole_rounds = std::ceil(count / kProcessors) - 1,
               last_tiles = count - whole_rounds * kProcessors;
  if (plan.reduce == Reduction::ordered && plan.parts > 1 && count * plan.parts > kProcessors)
    return HUGE_VAL;
  const double steps = std::ceil(k / depth), present = batch / height;
  const double most_parts = std::min<double>(plan.parts, kProcessors / last_tiles);
  const double last_steps =
      plan.reduce == Reduction::stream ? steps : std::ceil(steps / std::floor(most_parts));
  const double parts = std::ceil(steps / last_steps), last_round = last_tiles * parts;

  const double weight_of_a = (along_m > 1 ? kWeightOfClusteredA : 1) * (1 + kWeightOfHeight * height / width);
  const double cache_ns =
      (weight_of_a * present * a_bytes / along_n + kWeightOfB * rows * b_bytes / along_m) * depth /
      measured.cache_bytes_per_ns;
  const double emptiness = along_m * along_n > 1 ? std::min(height - batch / tokens, 1.0) : 0;
  const double products_ns = tiling.step_ns * (1 + kEmptyClusterShare * emptiness);
  const auto step_ns = [&](double busy) {
    return overlapped(products_ns * (1 + measured.crowding * busy / kProcessors), cache_ns * busy,
                      kCacheOverlap);
  };
  const double memory_ns = (n * b_bytes * (1 + kRefetchedB * (height / along_m - 1)) + batch * a_bytes) * k /
                           count / kMemoryBytesPerNs;

  // Zeros are filled in once for each slot, but in every step where a cluster shares a.
  const double filling_ns = std::min(height * tokens - batch, tokens) * depth * a_bytes / kZeroBytesPerNs +
                            kShareUnderZeros * tiling.step_ns;
  const double slots = std::min(
      {std::floor(kRingBytes / ((tokens * a_bytes + rows * b_bytes) * depth)), kMostSlots, last_steps});
  const auto round_ns = [&](double tiles, double busy, double length, double epilogue_ns) {
    return overlapped(length * std::max(step_ns(busy), along_n > 1 ? filling_ns : 0) + epilogue_ns,
                      memory_ns * tiles, kMemoryOverlap);
  };
  const auto join_ns = [&](double joined) {
    return kJoinNs + (kJoinElementNs * present + kJoinPartNs * joined * tokens) * rows;
  };

  const double sums_ns = measured.sum_ns * tokens * rows;
  double total = tiling.start_ns + sums_ns;
  if (along_n == 1) total += slots * std::max(filling_ns - step_ns(last_round), 0.0);
  if (whole_rounds > 0)
    total += whole_rounds * round_ns(kProcessors, kProcessors, steps, measured.epilogue_ns + sums_ns);
  if (plan.reduce != Reduction::ordered) total += kLaunchSplitNs;
  if (plan.reduce != Reduction::stream)
    return total + round_ns(last_tiles, last_round, last_steps, 0) + (parts > 1 ? join_ns(parts) : 0);

  const double unshared_ns =
      last_tiles * (rows * b_bytes + kRefetchedA * present * a_bytes) * k / kMemoryBytesPerNs;
  return total +
         overlapped(steps / most_parts * step_ns(last_tiles * most_parts), unshared_ns, kMemoryOverlap) +
         kStreamJoinFactor * join_ns(most_parts + 1);
}

}  // namespace swell::kernels
