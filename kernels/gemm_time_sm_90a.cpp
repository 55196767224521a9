#include "gemm_time_sm_90a.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "gemm_rounds_sm_90a.h"

namespace swell::kernels {
namespace {

// A plan whose rough time is this far from the least is not worth a closer look, and is taken to be slower.
constexpr double kReach = 1.4, kUnknownFactor = 1.15;
// One that the first network puts this far from the least is not worth the others.
constexpr double kCloseReach = 1.2;
// A single round that leans on the cache now and then takes far longer than its like. So it is charged this
// much of the cache's share of the time beyond a half.
constexpr double kCacheRisk = 0.1;

template <std::size_t Rows, std::size_t Outputs>
std::array<float, Outputs> apply_layer(const std::array<std::array<float, Outputs>, Rows>& layer,
                                       const std::array<float, Rows - 1>& inputs) {
  std::array<float, Outputs> outputs = layer.back();
  for (std::size_t row = 0; row < inputs.size(); ++row) {
    for (std::size_t i = 0; i < Outputs; ++i) outputs[i] += inputs[row] * layer[row][i];
  }
  return outputs;
}

auto rectified(auto values) {
  for (float& value : values) value = std::max(value, 0.0F);
  return values;
}

/// The rough time, corrected by the mean of the first `count` networks.
RingTimes corrected(double rough, const Features& features, const Tiling& tiling, std::size_t count) {
  const Correction& fit = fitted_correction();
  std::array<float, Network::kInputs> inputs = {};
  for (std::size_t i = 0; i < features.size(); ++i)
    inputs[i] = std::clamp(features[i], fit.least[i], fit.most[i]);
  RingTimes times = {};
  for (std::size_t i = 0; i < count; ++i) {
    const Network& net = fit.networks.at(i);
    std::copy_n(&tiling.traits.at(i * kTraits), kTraits, &inputs[features.size()]);
    const auto logs =
        apply_layer(net.third, rectified(apply_layer(net.second, rectified(apply_layer(net.first, inputs)))));
    std::ranges::transform(times, logs, times.begin(), std::plus());
  }
  for (double& time : times) time = rough * std::exp(time / static_cast<double>(count));
  return times;
}

}  // namespace

Features features_of(const GemmProblem& problem, Products products, const GemmPlan& plan, std::int64_t m) {
  const Rounds r = rounds_of(problem, products, plan, m);
  const Tiling& tiling = *plan.tiling;
  const auto [tokens, rows, depth] = tiling.tile;
  const auto real = [](auto number) { return static_cast<float>(number); };
  const auto log = [&](auto number) { return std::log(real(number)); };
  const auto listed = [&](auto... each) { return Features{real(each)...}; };
  const auto k_bytes = static_cast<std::uint64_t>(bytes_of(problem.a, 1, *problem.k));
  const bool has_blocks = has_block_scales(problem.a);
  const double empty_tiles = r.height - real(m) / r.copied;
  return listed(
      // The problem.
      bits_of(problem.a) == 8, bits_of(problem.b) == 4, products == Products::promoted || has_blocks,
      has_blocks, products == Products::scales_by_row, products == Products::loaded_scales,
      has_row_scales(problem), problem.m_is_compiled_in, problem.k_multiple != *problem.k,
      m <= kLargestShared, log(m), log(*problem.n), log(k_bytes), k_bytes % 128 == 0,
      std::clamp(std::countr_zero(k_bytes), 7, 13),
      // The tiling.
      log(r.multiplied), log(rows), log(bytes_of(problem.a, 1, depth)), log(step_bytes_of(problem, tiling)),
      tiling.waves[0] > 1, tiling.waves[0] * tiling.waves[1], tiling.waves[2], tiling.sums_per_thread(),
      tiling.cluster[0], tiling.cluster[1], rows % 32 == 0, std::min(room_for_steps(problem, plan), 9),
      // The balance.
      plan.is_balanced, std::log(real(tokens) / r.multiplied), std::log(real(tokens) / r.copied),
      // The split.
      plan.reduce == Reduction::fill, plan.reduce == Reduction::stream, plan.reduce == Reduction::cluster,
      r.parts > 1, log(r.parts), log(plan.parts), r.last_steps * r.parts / r.steps,
      // The grid.
      r.height > 1, log(r.height), log(r.width), std::fmod(r.height, 2), std::fmod(r.width, 2),
      r.whole_rounds > 0, log(1 + r.whole_rounds), r.last_busy, log(r.last_steps), empty_tiles > 0,
      empty_tiles, r.width - real(*problem.n) / real(rows), r.steps - real(*problem.k) / real(depth),
      // Where the time goes.
      log(r.total_ns), r.products_ns / r.total_ns, r.cache_ns / r.total_ns, r.memory_ns / r.total_ns,
      r.zeros_ns / r.total_ns, r.join_ns / r.total_ns,
      log(r.total_ns / (r.whole_rounds * r.steps + r.last_steps)));
}

std::vector<RingTimes> estimate_ns(const GemmProblem& problem, Products products,
                                   std::span<const GemmPlan> plans, std::int64_t m) {
  std::vector<double> rough(plans.size());
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const Rounds r = rounds_of(problem, products, plans[i], m);
    rough[i] =
        r.total_ns + (r.whole_rounds > 0 ? 0 : kCacheRisk * std::max(r.cache_ns - r.total_ns / 2, 0.0));
  }
  const double reach = kReach * std::ranges::min(rough);
  std::vector<RingTimes> times(plans.size());
  const auto look = [&](std::size_t i, std::size_t networks) {
    times[i] = corrected(rough[i], features_of(problem, products, plans[i], m), *plans[i].tiling, networks);
  };
  double least = HUGE_VAL;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    times[i].fill(rough[i] * kUnknownFactor);
    if (rough[i] <= reach) look(i, 1);
    least = std::min(least, std::ranges::min(times[i]));
  }
  for (std::size_t i = 0; i < plans.size(); ++i) {
    if (rough[i] <= reach && std::ranges::min(times[i]) <= kCloseReach * least) look(i, kNetworks);
    const int room = room_for_steps(problem, plans[i]);
    for (std::size_t ring = 1; ring < kRingDepths.size(); ++ring) {
      if (kRingDepths[ring - 1] >= room) times[i][ring] = HUGE_VAL;
    }
  }
  return times;
}

}  // namespace swell::kernels
