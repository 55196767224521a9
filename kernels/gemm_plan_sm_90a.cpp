// Chooses among the measured tilings. Batches of up to 512 rows that come at launch share eight plans, which
// are chosen together for each N and K.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "gemm_time_sm_90a.h"

namespace swell::kernels {
namespace {

constexpr std::int64_t kBatchStep = 16;
constexpr std::size_t kSharedPlans = 8;
constexpr std::int64_t kLeastN = 64, kLeastK = 512, kShortestPart = 384;

std::optional<Products> products_of(const GemmProblem& problem) {
  const Packing &a = problem.a, &b = problem.b;
  if (!problem.regular_operands || a.layout != DataLayout::row_major ||
      problem.k_multiple * bits_of(a) % 128 != 0)
    return std::nullopt;
  const bool has_blocks = has_block_scales(a) || has_block_scales(b),
             is_plain = b.layout == DataLayout::row_major;
  if (bits_of(a) == 16 && b.layout == DataLayout::sm90_native) return Products::decoded;
  if (bits_of(a) == 16 && b.format == a.format && is_plain) return Products::wide;
  if (!has_fp8_products(problem)) return std::nullopt;
  const bool is_fast = problem.accumulate == Accumulate::fast;
  if (b.format == Format::mxfp4 && is_fast && !has_blocks) return Products::narrow_decoded;
  if (!is_plain) return std::nullopt;
  if (!has_blocks) return is_fast ? Products::narrow : Products::promoted;
  if (a.scaling != Scaling::row_block128 || b.scaling != Scaling::block128) return std::nullopt;
  // The copy engine takes rows of four scales.
  const bool copies_scales = problem.k_multiple % 512 == 0;
  if (!problem.scales_by_block) return copies_scales ? Products::scales_by_row : Products::loaded_scales;
  return copies_scales ? std::optional(Products::scales_by_block) : std::nullopt;
}

/// Large batches of whole tiles run at the power limit, where the schedules' own models are the better
/// judges.
bool is_large(const GemmProblem& problem, std::int64_t m) {
  return (m > 2048 || (m >= 1024 && m % 128 == 0)) && !has_block_scales(problem.a);
}

/// Scales by row or column take the registers that the largest tiles need.
bool has_row_scales(const GemmProblem& problem) {
  return problem.a.scaling == Scaling::row || problem.b.scaling == Scaling::row;
}

std::vector<GemmPlan> plans_for(const GemmProblem& problem, const Measurements& measured, std::int64_t n,
                                std::int64_t k) {
  std::vector<GemmPlan> plans;
  for (const Tiling& tiling : measured.tilings) {
    const auto [tokens, rows, depth] = tiling.tile;
    const std::int64_t waves = tiling.waves[0] * tiling.waves[1], sums = tokens * rows / (32 * waves);
    if (has_row_scales(problem) && sums > (waves > 8 ? 80 : 128)) continue;
    plans.push_back({tiling});
    if (tiling.cluster != std::array{1, 1}) continue;
    if (rows >= 128 && rows % 64 == 0) plans.push_back({tiling, kMostStreamParts, Reduction::stream});
    for (const int parts : {2, 3, 4, 5, 6, 8, 12, 16}) {
      if (k < parts * std::max(kShortestPart, depth)) break;
      if (tiles(n, rows) * parts <= kSm90Processors) plans.push_back({tiling, parts});
      if (parts != 5 && parts != 12) plans.push_back({tiling, parts, Reduction::fill});
    }
  }
  return plans;
}

/// What it costs to take longer than need be, by a share of `excess`. Servers pad their batches to powers of
/// two, and spend most time on small ones. Past a few percent, the cost rises steeply.
double loss_of(double excess, std::int64_t m) {
  constexpr double kTolerated = 0.06, kWeightOfPowers = 32, kWeightOfRest = 100;
  const double rest = std::max(excess - kTolerated, 0.0);
  return std::max(1.0, 64 / static_cast<double>(m)) *
         (((m & (m - 1)) == 0 ? kWeightOfPowers : 1) * excess * excess + kWeightOfRest * rest * rest * rest);
}

/// For each plan, what it loses against the best at each batch size.
using Losses = std::vector<std::vector<double>>;

Losses losses_of(const GemmProblem& problem, const Measurements& measured, const std::vector<GemmPlan>& plans,
                 const std::vector<std::int64_t>& batches) {
  constexpr double kWorstRatio = 1000;
  Losses losses(plans.size());
  for (const std::int64_t m : batches) {
    double best = HUGE_VAL;
    for (std::size_t i = 0; i < plans.size(); ++i)
      best = std::min(best, losses[i].emplace_back(estimate_ns(problem, measured, plans[i], m)));
    for (std::vector<double>& row : losses)
      row.back() = loss_of(std::min(row.back() / best, kWorstRatio) - 1, m);
  }
  return losses;
}

/// The plan that best completes the chosen ones.
std::size_t best_addition(const Losses& losses, const std::vector<std::size_t>& chosen) {
  std::vector<double> least(losses.front().size(), HUGE_VAL), totals(losses.size());
  for (std::size_t batch = 0; batch < least.size(); ++batch) {
    for (const std::size_t plan : chosen) least[batch] = std::min(least[batch], losses[plan][batch]);
    for (std::size_t plan = 0; plan < losses.size(); ++plan)
      totals[plan] += std::min(least[batch], losses[plan][batch]);
  }
  return std::ranges::min_element(totals) - totals.begin();
}

/// For each batch size, one of at most kSharedPlans plans. They are added greedily, and then each is replaced
/// twice.
std::vector<std::size_t> share_plans(const Losses& losses) {
  std::vector<std::size_t> chosen;
  for (std::size_t turn = 0; turn < 3 * kSharedPlans; ++turn) {
    if (chosen.size() == kSharedPlans) chosen.erase(chosen.begin());
    chosen.push_back(best_addition(losses, chosen));
  }
  std::vector<std::size_t> plans(losses.front().size());
  for (std::size_t batch = 0; batch < plans.size(); ++batch)
    plans[batch] = std::ranges::min(chosen, {}, [&](std::size_t plan) { return losses[plan][batch]; });
  return plans;
}

std::vector<std::int64_t> batches_beside(const GemmProblem& problem, std::int64_t m) {
  if (m > kLargestShared || problem.m_is_compiled_in) return {std::max<std::int64_t>(m, 1)};
  std::vector<std::int64_t> batches = {kBatchStep / 2};
  for (std::int64_t each = kBatchStep; each <= kLargestShared; each += kBatchStep) batches.push_back(each);
  return batches;
}

std::vector<std::size_t> recall(PlanMemo& memo, const std::array<std::int64_t, 4>& key,
                                const std::function<std::vector<std::size_t>()>& choose) {
  const std::scoped_lock lock(memo.mutex);
  std::vector<std::size_t>& chosen = memo.chosen[key];
  if (chosen.empty()) chosen = choose();
  return chosen;
}

}  // namespace

GemmProblem planned_for_sm_90a(GemmProblem problem) {
  const std::optional<Products> products = products_of(problem);
  const std::int64_t n = problem.n.value_or(0), k = problem.k.value_or(0);
  if (!products || has_choices(problem) || !problem.m || n < kLeastN || k < kLeastK ||
      is_large(problem, *problem.m))
    return problem;
  const Measurements measured = measurements_of(*products);
  const std::vector<GemmPlan> plans = plans_for(problem, measured, n, k);
  const std::vector<std::int64_t> batches = batches_beside(problem, *problem.m);
  const auto choose = [&] { return share_plans(losses_of(problem, measured, plans, batches)); };
  const std::vector<std::size_t> shared =
      problem.memo && batches.size() > 1
          ? recall(*problem.memo,
                   {static_cast<std::int64_t>(*products), has_row_scales(problem) ? 1 : 0, n, k}, choose)
          : choose();
  const std::size_t own = shared[std::ranges::lower_bound(batches, *problem.m) - batches.begin()];
  for (std::size_t batch = 0; batch < batches.size(); ++batch) {
    if (shared[batch] == own) problem.m = batches[batch];
  }
  const GemmPlan& plan = plans[own];
  problem.tile = plan.tiling.tile;
  problem.waves = plan.tiling.waves;
  problem.cluster = plan.tiling.cluster;
  problem.split_k = plan.parts;
  if (plan.reduce != Reduction::ordered) problem.reduce = plan.reduce;
  return problem;
}

}  // namespace swell::kernels
