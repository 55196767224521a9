#include "sweep_draw.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "gemm_rounds_sm_90a.h"
#include "gemm_time_sm_90a.h"
#include "random_data.h"
#include "sweep_tilings.h"

namespace swell::sweep {
namespace {

using kernels::GemmPlan;
using kernels::kRingDepths;
using kernels::Products;

constexpr std::int64_t kMostWeightBytes = 500'000'000;
// Longer products are drawn less often, and in fewer batch sizes.
constexpr double kUsualNs = 20'000, kLargeNs = 60'000, kLongNs = 70'000, kLongestNs = 3'000'000;
constexpr std::size_t kPlansPerBatch = 12;
// How far a draw moves the estimate of a tiling, of a way to split, of a split and of a ring.
constexpr double kTilingSpread = 0.05, kWaySpread = 0.07, kSplitSpread = 0.03, kRingSpread = 0.03;
// How far behind a plan is still timed.
constexpr double kReach = 1.3;

double chance(std::mt19937& dice) { return std::uniform_real_distribution()(dice); }

std::int64_t draw_size(std::mt19937& dice, double least, double most, std::int64_t multiple) {
  return kernels::tiles(std::llround(least * std::pow(most / least, chance(dice))), multiple) * multiple;
}

Case draw_case(std::mt19937& dice, Sizes sizes) {
  Case what = {static_cast<Products>(std::discrete_distribution({8, 4, 4, 4, 4, 2, 3, 3})(dice))};
  const bool is_scaled = what.products >= Products::narrow && what.products <= Products::narrow_decoded;
  what.has_row_scales = is_scaled && chance(dice) < (what.products == Products::narrow ? 0.3 : 0.75);
  what.at_launch = static_cast<AtLaunch>(std::discrete_distribution({22, 6, 72})(dice));
  // Most layers lie in the narrower ranges, and models like round sizes.
  const bool is_large = sizes == Sizes::large, is_usual = chance(dice) < 0.75,
             is_round = chance(dice) < (is_large ? 0.5 : 0.25);
  what.m = sizes == Sizes::small
               ? draw_size(dice, 8, 450, 1)
               : draw_size(dice, is_large ? 700 : 3, is_usual && !is_large ? 2500 : 8192, 1);
  what.n = draw_size(dice,
                     is_large   ? 2048
                     : is_usual ? 960
                                : 128,
                     is_usual ? 16384 : 65536, is_round && (is_usual || is_large) ? 1024 : 64);
  const bool copies_scales =
      what.products == Products::scales_by_block || what.products == Products::scales_by_row;
  const std::int64_t multiple = is_round ? 1024 : copies_scales ? 512 : chance(dice) < 0.3 ? 64 : 128;
  what.k = draw_size(dice, is_usual || is_large ? 1900 : 512, is_usual ? 16384 : 32768, multiple);
  const kernels::GemmProblem problem = what.problem();
  const bool is_sound = kernels::products_of(problem) == what.products &&
                        kernels::bytes_of(problem.b, what.n, what.k) <= kMostWeightBytes;
  return is_sound ? what : draw_case(dice, sizes);
}

double least_ns(const Case& what, const std::vector<GemmPlan>& plans) {
  const kernels::GemmProblem problem = what.problem();
  double least = HUGE_VAL;
  for (const GemmPlan& plan : plans)
    least = std::min(least, kernels::rounds_of(problem, what.products, plan, what.m).total_ns);
  return least;
}

/// A random factor that depends on nothing but its keys.
double luck_of(double spread, std::initializer_list<std::int64_t> keys) {
  std::uint64_t seed = 0;
  for (const std::int64_t key : keys) seed = cli::RandomBits(seed, key).next();
  std::minstd_rand dice(seed);
  return std::lognormal_distribution(0.0, spread)(dice);
}

/// A factor for each plan and depth of ring.
std::vector<kernels::RingTimes> draw_luck(std::int64_t seed, const std::vector<GemmPlan>& plans) {
  std::vector<kernels::RingTimes> luck;
  for (const auto& [tiling, parts, reduce, is_balanced] : plans) {
    const std::int64_t name = tiling - plans.front().tiling, way = static_cast<std::int64_t>(reduce);
    double of_plan = luck_of(kTilingSpread, {seed, name}) * luck_of(kSplitSpread, {seed, name, way, parts});
    if (reduce != Reduction::ordered) of_plan *= luck_of(kWaySpread, {seed, way});
    // Many of the splits at launch come to the same.
    if (reduce == Reduction::fill) of_plan *= 1.07;
    std::ranges::transform(kRingDepths, luck.emplace_back().begin(),
                           [&](int depth) { return of_plan * luck_of(kRingSpread, {seed, name, depth}); });
  }
  return luck;
}

/// Plans and rings, by their places.
using Picks = std::set<std::pair<std::size_t, std::size_t>>;

void pick(const std::vector<GemmPlan>& plans, const std::vector<kernels::RingTimes>& times,
          const std::vector<kernels::RingTimes>& luck, Sizes sizes, Picks& picks) {
  std::vector<std::pair<double, Picks::value_type>> ranked;
  for (std::size_t plan = 0; plan < plans.size(); ++plan) {
    for (std::size_t ring = 0; ring < kRingDepths.size(); ++ring)
      ranked.push_back({times[plan][ring] * luck[plan][ring], {plan, ring}});
  }
  std::ranges::sort(ranked);
  std::map<const kernels::Tiling*, std::size_t> taken;
  std::size_t count = 0;
  for (const auto& [time, place] : ranked) {
    // Rings and splits matter less to large products.
    if (taken[plans[place.first].tiling]++ >= (sizes == Sizes::large ? 2 : 3)) continue;
    picks.insert(place);
    if (++count == kPlansPerBatch) return;
  }
}

std::vector<std::vector<Trial>> trials_of(std::mt19937& dice, Case what, const std::vector<GemmPlan>& plans,
                                          const std::set<std::int64_t, std::greater<>>& batches,
                                          Sizes sizes) {
  // With few kinds of luck, the kernels that take all sizes come up again and again.
  const std::vector<kernels::RingTimes> luck =
      draw_luck(what.at_launch == AtLaunch::all ? dice() % 3 : dice(), plans);
  std::map<std::int64_t, std::vector<kernels::RingTimes>> times;
  Picks picks;
  for (const std::int64_t m : batches)
    pick(plans, times[m] = kernels::estimate_ns(what.problem(), what.products, plans, m), luck, sizes, picks);
  std::vector<std::vector<Trial>> trials;
  for (const std::int64_t m : batches) {
    what.m = m;
    std::vector<Trial>& batch = trials.emplace_back(1, Trial{what});
    double best = HUGE_VAL;
    for (const auto& [plan, ring] : picks) best = std::min(best, times[m][plan][ring]);
    for (const auto& [plan, ring] : picks) {
      if (times[m][plan][ring] <= kReach * best)
        batch.push_back({what, *plans[plan].tiling, plans[plan].parts, plans[plan].reduce, kRingDepths[ring],
                         plans[plan].is_balanced});
    }
  }
  return trials;
}

}  // namespace

std::vector<std::vector<Trial>> draw_trials(std::mt19937& dice, Sizes sizes) {
  const bool is_large = sizes == Sizes::large;
  for (;;) {
    const Case what = draw_case(dice, sizes);
    const std::vector<kernels::Tiling> tilings = all_tilings(what.products);
    const std::vector<GemmPlan> plans = kernels::plans_for(what.problem(), tilings);
    const double ns = least_ns(what, plans);
    if (ns > kLongestNs || chance(dice) > std::pow((is_large ? kLargeNs : kUsualNs) / ns, 0.6)) continue;
    std::set<std::int64_t, std::greater<>> batches;
    for (int i = what.at_launch == AtLaunch::none ? 1 : ns > kLongNs ? 2 : 4; i > 0; --i) {
      const bool is_round = what.m > 100 && chance(dice) < (is_large ? 0.7 : 0.25);
      const std::int64_t multiple = !is_round ? 1 : is_large && chance(dice) < 0.5 ? 1024 : 128;
      batches.insert(
          draw_size(dice, 0.5 * static_cast<double>(what.m), 1.5 * static_cast<double>(what.m), multiple));
    }
    return trials_of(dice, what, plans, batches, sizes);
  }
}

}  // namespace swell::sweep
