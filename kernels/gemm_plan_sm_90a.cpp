// Chooses among the fitted tilings. Batches of up to 512 rows that come at launch share eight plans, which
// are chosen together for each N and K.
#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "gemm_batches.h"
#include "gemm_rounds_sm_90a.h"
#include "gemm_time_sm_90a.h"

namespace swell::kernels {
namespace {

constexpr std::size_t kSharedPlans = 8, kRings = kRingDepths.size();
constexpr std::int64_t kLeastN = 64, kLeastK = 512;

/// Long products, and long sums over whole tiles, run at the power limit, where their times scatter. For some
/// kinds the fit's choices are then no better than those of the schedules' own models, and less steady.
bool is_left_to_simpler_models(const GemmProblem& problem, Products products, std::int64_t m) {
  // One round of the largest tiles, and about 100 microseconds.
  constexpr double kLeastSums = 4e6, kLeastProductBits = 5.6e11;
  constexpr std::int64_t kLongSum = 2048;
  const double sums = static_cast<double>(m) * static_cast<double>(*problem.n);
  constexpr std::array kKinds = {Products::decoded, Products::wide, Products::narrow,
                                 Products::scales_by_block};
  if (std::ranges::find(kKinds, products) == kKinds.end() || sums < kLeastSums) return false;
  const bool is_long = sums * static_cast<double>(*problem.k) * bits_of(problem.a) >= kLeastProductBits;
  const bool is_whole = m >= 1024 && m % 128 == 0;
  return is_long ? is_whole || m > 2048 : is_whole && *problem.k >= kLongSum;
}

/// What it costs to take longer than need be, by a share of `excess`. Servers pad their batches to powers of
/// two, and spend most time on small ones. Past a few percent, the cost rises steeply.
double loss_of(double excess, std::int64_t m) {
  constexpr double kTolerated = 0.06, kWeightOfPowers = 96, kWeightOfRest = 200;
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

struct Selection {
  std::vector<const Candidate*> members;
  /// Over all batch sizes, each served by its best member.
  double loss = HUGE_VAL;
};

void add_best(const std::vector<Candidate>& candidates, Selection& selection) {
  std::vector<double> least(candidates.front().losses.size(), HUGE_VAL);
  for (const Candidate* each : selection.members)
    std::ranges::transform(least, each->losses, least.begin(), std::ranges::min);
  selection.members.emplace_back();
  selection.loss = HUGE_VAL;
  for (const Candidate& each : candidates) {
    double loss = 0;
    for (std::size_t batch = 0; batch < least.size() && loss < selection.loss; ++batch)
      loss += std::min(least[batch], each.losses[batch]);
    if (loss >= selection.loss) continue;
    selection.members.back() = &each;
    selection.loss = loss;
  }
}

/// Fills the selection greedily, and then replaces its members in turn.
Selection settled(const std::vector<Candidate>& candidates, Selection selection) {
  for (std::size_t turn = 0; turn < 2 * kSharedPlans; ++turn) {
    if (selection.members.size() == kSharedPlans) selection.members.erase(selection.members.begin());
    add_best(candidates, selection);
  }
  return selection;
}

/// For each batch size, the number of one of at most kSharedPlans candidates. A greedy search can strand a
/// batch, so it also starts from the best candidates of several.
std::vector<std::size_t> share_plans(const std::vector<Candidate>& candidates) {
  std::vector<std::size_t> numbers(candidates.front().losses.size());
  Selection best = settled(candidates, {});
  for (std::size_t batch = 0; batch < numbers.size(); batch += 4) {
    const Candidate& start =
        *std::ranges::min_element(candidates, {}, [&](const Candidate& each) { return each.losses[batch]; });
    best = std::ranges::min(best, settled(candidates, {{&start}}), {}, &Selection::loss);
  }
  best = settled(candidates, best);
  for (std::size_t batch = 0; batch < numbers.size(); ++batch)
    numbers[batch] = std::ranges::min(best.members, {}, [&](const Candidate* each) {
                       return each->losses[batch];
                     })->number;
  return numbers;
}

std::vector<std::int64_t> batches_beside(const GemmProblem& problem, std::int64_t m) {
  if (m > kLargestShared || problem.m_is_compiled_in) return {std::max<std::int64_t>(m, 1)};
  return distinct_batches();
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
      is_left_to_simpler_models(problem, *products, *problem.m))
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
    problem.batches.push_back(batches[batch]);
    splits = splits || rounds_of(problem, *products, plan, batches[batch]).parts > 1;
  }
  // Being ready to split costs 2 to 4% where no launch does.
  return with_plan(problem, splits ? plan : GemmPlan{.tiling = plan.tiling, .is_balanced = plan.is_balanced},
                   kRingDepths[own % kRings]);
}

}  // namespace swell::kernels
