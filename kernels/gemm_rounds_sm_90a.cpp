// Tiles run in rounds, and a round takes a little longer than the slowest of its products, the cache and
// memory. The rates are read off times on an H100. gemm_fit_sm_90a.cpp corrects this model, and so must be
// fitted again after any change here.
#include "gemm_rounds_sm_90a.h"

#include <algorithm>
#include <cmath>

#include "gemm_batches.h"

namespace swell::kernels {
namespace {

constexpr double kProcessors = kSm90Processors;
// One processor's rates. A product counts once for each byte of its operand's type.
constexpr double kProductsPerNs = 7400, kDecodedPerNs = 84, kZeroBytesPerNs = 86;
// The whole chip's. The cache's counts requests that neighbouring processors share as often as they are made.
constexpr double kCacheBytesPerNs = 11000, kMemoryBytesPerNs = 3000;
// The share of the products that does not hide under decoding, and of b that each further row of tiles
// fetches from memory again.
constexpr double kExposedProducts = 0.55, kRefetchedB = 0.1;
constexpr double kStartNs = 2800, kShortestStepNs = 130, kPromotionNs = 40, kEpilogueNs = 600, kSumNs = 0.05;
// Joining a split sum: its ticket, each element that exists, and each element of each part.
constexpr double kJoinNs = 1060, kJoinElementNs = 0.09, kJoinPartNs = 0.04, kLaunchSplitNs = 360;

/// The time of two things that mostly overlap.
double overlapped(double first, double second) {
  return std::sqrt(std::sqrt(first * first * first * first + second * second * second * second));
}

bool promotes(Products products) {
  return products == Products::promoted || products >= Products::scales_by_block;
}

/// Products shrink only where the tokens are their columns, and not in a tile that takes turns with its
/// halves.
std::int64_t multiplied_tokens(Products products, const GemmPlan& plan, std::int64_t m) {
  const Tiling& tiling = *plan.tiling;
  const bool has_halves =
      promotes(products) && tiling.sums_per_thread() > 96 && tiling.tile[0] > tiling.tile[1];
  return plan.is_balanced && tiling.waves[0] == 1 && !has_halves ? product_length(tiling.tile[0], m)
                                                                 : tiling.tile[0];
}

double products_step_ns(const GemmProblem& problem, Products products, const Tiling& tiling,
                        std::int64_t tokens) {
  const std::int64_t rows = tiling.tile[1], depth = tiling.tile[2];
  const double multiplying = static_cast<double>(bytes_of(problem.a, tokens * rows, depth)) / kProductsPerNs;
  if (products == Products::decoded || products == Products::narrow_decoded)
    return std::max(multiplying,
                    static_cast<double>(rows * depth) / kDecodedPerNs + kExposedProducts * multiplying);
  return overlapped(multiplying, kShortestStepNs) + (promotes(products) ? kPromotionNs : 0);
}

}  // namespace

Rounds rounds_of(const GemmProblem& problem, Products products, const GemmPlan& plan, std::int64_t m) {
  const Tiling& tiling = *plan.tiling;
  const auto batch = static_cast<double>(m), n = static_cast<double>(*problem.n),
             k = static_cast<double>(*problem.k);
  const auto tokens = static_cast<double>(tiling.tile[0]), rows = static_cast<double>(tiling.tile[1]),
             depth = static_cast<double>(tiling.tile[2]);
  const auto [along_m, along_n] = tiling.cluster;
  const auto a_bytes = static_cast<double>(bytes_of(problem.a, 1, tiling.tile[2])),
             b_bytes = static_cast<double>(bytes_of(problem.b, 1, tiling.tile[2]));
  const bool streams = plan.reduce == Reduction::stream,
             at_launch = streams || plan.reduce == Reduction::fill;

  Rounds r = {.height = std::ceil(batch / tokens / along_m) * along_m,
              .width = std::ceil(n / rows / along_n) * along_n,
              .steps = std::ceil(k / depth)};
  const double count = r.height * r.width, present = batch / r.height;
  if (!at_launch && plan.parts > 1 && count * plan.parts > kProcessors) return {.total_ns = HUGE_VAL};
  r.whole_rounds = std::ceil(count / kProcessors) - 1;
  const double last_tiles = count - r.whole_rounds * kProcessors,
               most_parts = std::min({static_cast<double>(plan.parts), kProcessors / last_tiles, r.steps});
  r.last_steps = std::ceil(r.steps / (streams ? most_parts : std::floor(most_parts)));
  r.parts = streams ? most_parts : std::ceil(r.steps / r.last_steps);
  r.last_busy = last_tiles * r.parts;

  const double share = plan.is_balanced ? std::ceil(batch / std::ceil(batch / tokens)) : tokens;
  const std::int64_t length = multiplied_tokens(products, plan, m);
  r.multiplied = static_cast<double>(length);
  r.copied = along_n > 1 ? tokens : share;
  const double step_ns = products_step_ns(problem, products, tiling, length);
  const double cache_ns = (present * a_bytes / along_n + rows * b_bytes / along_m) / kCacheBytesPerNs;
  const double memory_ns = (n * b_bytes * (1 + kRefetchedB * (r.height / along_m - 1)) + batch * a_bytes) *
                           (k / depth) / count / kMemoryBytesPerNs;
  const auto add = [&](double rounds, double tiles, double busy, double steps) {
    r.products_ns += rounds * steps * step_ns;
    r.cache_ns += rounds * steps * cache_ns * busy;
    r.memory_ns += rounds * memory_ns * tiles;
    r.total_ns += rounds * (overlapped(steps * overlapped(step_ns, cache_ns * busy), memory_ns * tiles) +
                            kSumNs * tokens * rows);
  };
  add(r.whole_rounds, kProcessors, kProcessors, r.steps);
  add(1, last_tiles, r.last_busy, r.last_steps);

  r.zeros_ns = std::min((r.height - 1) * share + r.copied - batch, r.copied) * a_bytes / kZeroBytesPerNs;
  if (r.parts > 1)
    r.join_ns = (kJoinNs + (kJoinElementNs * present + kJoinPartNs * r.parts * share) * rows) *
                (streams                             ? 2
                 : plan.reduce == Reduction::cluster ? 0.7
                                                     : 1);
  r.total_ns +=
      kStartNs + r.whole_rounds * kEpilogueNs + r.zeros_ns + r.join_ns + (at_launch ? kLaunchSplitNs : 0);
  return r;
}

}  // namespace swell::kernels
