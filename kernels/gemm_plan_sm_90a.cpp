// Chooses among the fitted tilings. Batches of up to 512 rows that come at launch share eight plans, which
// are chosen together for each N and K.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "gemm_rounds_sm_90a.h"
#include "gemm_time_sm_90a.h"

namespace swell::kernels {
namespace {

constexpr std::size_t kSharedPlans = 8, kRings = kRingDepths.size();
constexpr std::int64_t kLeastN = 64, kLeastK = 512;

/// Long products, and long sums over whole tiles, run at the power limit. The fit has seen few of them, and
/// the schedules' own models are the better judges, except of block scales that lie row by row.
bool is_large(const GemmProblem& problem, std::int64_t m) {
  // One round of the largest tiles, and about 100 microseconds.
  constexpr double kLeastSums = 4e6, kLeastProductBits = 5.6e11;
  constexpr std::int64_t kLongSum = 2048;
  const double sums = static_cast<double>(m) * static_cast<double>(*problem.n);
  if ((has_block_scales(problem.a) && !problem.scales_by_block) || sums < kLeastSums) return false;
  const bool is_long = sums * static_cast<double>(*problem.k) * bits_of(problem.a) >= kLeastProductBits;
  const bool is_whole = m >= 1024 && m % 128 == 0;
  return is_long ? is_whole || m > 2048 : is_whole && *problem.k >= kLongSum;
}

/// What it costs to take longer than need be, by a share of `excess`. Servers pad their batches to powers of
/// two, and spend most time on small ones. Past a few percent, the cost rises steeply.
double loss_of(double excess, std::int64_t m) {
  constexpr double kTolerated = 0.06, kWeightOfPowers = 32, kWeightOfRest = 100;
  const double rest = std::max(excess - kTolerated, 0.0);
  return std::max(1.0, 64 / static_cast<double>(m)) *
         (((m & (m - 1)) == 0 ? kWeightOfPowers : 1) * excess * excess + kWeightOfRest * rest * rest * rest);
}

/// A plan with a depth of ring, numbered plan by plan, and what it loses against the best at each batch size.
struct Candidate {
  std::size_t number;
  std::vector<double> losses;
};

/// Those that come near the best at some batch size.
std::vector<Candidate> candidates_of(const GemmProblem& problem, Products products,
                                     const std::vector<GemmPlan>& plans,
                                     const std::vector<std::int64_t>& batches) {
  constexpr double kWorstRatio = 1000, kNear = 1.08;
  std::vector<std::vector<RingTimes>> times;
  std::vector<double> best(batches.size(), HUGE_VAL);
  for (std::size_t batch = 0; batch < batches.size(); ++batch) {
    for (const RingTimes& each : times.emplace_back(estimate_ns(problem, products, plans, batches[batch])))
      best[batch] = std::min(best[batch], std::ranges::min(each));
  }
  std::vector<Candidate> candidates;
  std::vector<double> ratios(batches.size());
  for (std::size_t number = 0; number < plans.size() * kRings; ++number) {
    for (std::size_t batch = 0; batch < batches.size(); ++batch)
      ratios[batch] = std::min(times[batch][number / kRings][number % kRings] / best[batch], kWorstRatio);
    if (std::ranges::min(ratios) > kNear) continue;
    std::ranges::transform(ratios, batches,
                           std::back_inserter(candidates.emplace_back(Candidate{number}).losses),
                           [](double ratio, std::int64_t m) { return loss_of(ratio - 1, m); });
  }
  return candidates;
}

/// The one that best completes the chosen ones.
const Candidate& best_addition(const std::vector<Candidate>& candidates,
                               const std::vector<Candidate>& chosen) {
  std::vector<double> least(candidates.front().losses.size(), HUGE_VAL);
  for (const Candidate& each : chosen)
    std::ranges::transform(least, each.losses, least.begin(), std::ranges::min);
  std::vector<double> totals(candidates.size());
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    for (std::size_t batch = 0; batch < least.size(); ++batch)
      totals[i] += std::min(least[batch], candidates[i].losses[batch]);
  }
  return candidates[std::ranges::min_element(totals) - totals.begin()];
}

/// For each batch size, the number of one of at most kSharedPlans candidates. They are added greedily, and
/// then each is replaced twice.
std::vector<std::size_t> share_plans(const std::vector<Candidate>& candidates) {
  std::vector<Candidate> chosen;
  for (std::size_t turn = 0; turn < 3 * kSharedPlans; ++turn) {
    if (chosen.size() == kSharedPlans) chosen.erase(chosen.begin());
    chosen.push_back(best_addition(candidates, chosen));
  }
  std::vector<std::size_t> numbers(candidates.front().losses.size());
  for (std::size_t batch = 0; batch < numbers.size(); ++batch)
    numbers[batch] = std::ranges::min_element(chosen, {}, [&](const Candidate& each) {
                       return each.losses[batch];
                     })->number;
  return numbers;
}

std::vector<std::int64_t> batches_beside(const GemmProblem& problem, std::int64_t m) {
  if (m > kLargestShared || problem.m_is_compiled_in) return {std::max<std::int64_t>(m, 1)};
  // The heights of tiles go in these steps.
  std::vector<std::int64_t> batches;
  for (std::int64_t each = 8; each <= kLargestShared; each += each < 48 ? 8 : 16) batches.push_back(each);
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
  const std::vector<GemmPlan> plans = plans_for(problem, fitted_tilings(*products));
  const std::vector<std::int64_t> batches = batches_beside(problem, *problem.m);
  const auto choose = [&] { return share_plans(candidates_of(problem, *products, plans, batches)); };
  const std::vector<std::size_t> shared =
      problem.memo && batches.size() > 1
          ? recall(*problem.memo,
                   {static_cast<std::int64_t>(*products), has_row_scales(problem) ? 1 : 0, n, k}, choose)
          : choose();
  const std::size_t own = shared[std::ranges::lower_bound(batches, *problem.m) - batches.begin()];
  const GemmPlan& plan = plans[own / kRings];
  bool splits = false;
  for (std::size_t batch = 0; batch < batches.size(); ++batch) {
    if (shared[batch] != own) continue;
    problem.m = batches[batch];
    splits = splits || rounds_of(problem, *products, plan, batches[batch]).parts > 1;
  }
  // Being ready to split costs 2 to 4% where no launch does.
  return with_plan(problem, splits ? plan : GemmPlan{plan.tiling}, kRingDepths[own % kRings]);
}

}  // namespace swell::kernels
