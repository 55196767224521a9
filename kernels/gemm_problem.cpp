#include "gemm_problem.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "gemm_operands.h"
#include "gemm_tuning.h"
#include "refuse.h"

namespace swell::kernels {
namespace {

constexpr std::int64_t kMaxSize = std::numeric_limits<std::int32_t>::max();

/// Whole tiles, whole chunks of the native layout, and rows of 16-bit numbers that the copy engine takes.
constexpr std::array<std::int64_t, 3> kUsefulDivisors = {256, 64, 8};

template <class Problem>
auto& size_of(Problem& problem, const Dim& dim) {
  if (dim.name() == "M") return problem.m;
  if (dim.name() == "N") return problem.n;
  if (dim.name() == "K") return problem.k;
  refuse("unknown dimension '{}'; gemm has M, N and K", dim.name());
}

bool contains(const std::vector<Dim>& dims, const Dim& dim) {
  return std::ranges::find(dims, dim.name(), &Dim::name) != dims.end();
}

/// Leaves the heuristic only choices that keep each element's products in one order.
void fix_order_of_sums(GemmProblem& problem) {
  problem.batch_invariant = true;
  if (problem.reduce == Reduction::atomic || splits_at_launch(problem))
    refuse(
        "batch_invariant=on needs reduce=ordered or cluster, whose order does not depend on the other tiles");
  if ((problem.split_k > 1 || (problem.waves && problem.waves->back() > 1)) && !problem.tile)
    refuse(
        "under batch_invariant=on, a K that is split needs a tile that is set too, since the parts are whole "
        "tiles");
  problem.split_k = problem.split_k.value_or(1);
}

/// Checks the user's assumptions against the known sizes, and adds them.
void assume_all(Schedule& schedule, const GemmProblem& problem, const std::vector<Assumption>& assumptions) {
  // A schedule keeps one assumption for each dimension.
  std::map<std::string, std::int64_t> divisors;
  for (const auto& [dim, divisor, remainder] : assumptions) {
    std::int64_t& combined = divisors.emplace(dim.name(), 1).first->second;
    if (remainder != 0 || divisor < 1 || divisor > kMaxSize || std::lcm(combined, divisor) > kMaxSize) {
      refuse("cannot assume {} % {} == {}: the remainder must be 0, and the divisors together from 1 to {}",
             dim.name(), divisor, remainder, kMaxSize);
    }
    if (const std::optional<std::int64_t> size = size_of(problem, dim); size && *size % divisor != 0) {
      refuse(
          "{0} is {1}, which breaks the assumption {0} % {2} == 0; pad {0}, or take {0}%{2} out of `assume`",
          dim.name(), *size, divisor);
    }
    combined = std::lcm(combined, divisor);
    schedule.assume(dim % combined == 0);
  }
}

std::int64_t useful_divisor(std::int64_t size) {
  const auto* divisor =
      std::ranges::find_if(kUsefulDivisors, [&](std::int64_t each) { return size % each == 0; });
  return divisor == kUsefulDivisors.end() ? 1 : *divisor;
}

/// M is left alone: no address depends on what divides it, and each assumption would cost compiles.
void assume_what_holds(Schedule& schedule, const GemmProblem& problem, const std::vector<Dim>& dynamic) {
  for (const Dim& dim : dynamic) {
    const std::optional<std::int64_t> size = size_of(problem, dim);
    if (!size || dim.name() == "M") continue;
    if (const std::int64_t divisor = useful_divisor(*size); divisor > 1) schedule.assume(dim % divisor == 0);
  }
}

/// What K is, or will be assumed to be a multiple of.
std::int64_t known_k_multiple(const GemmProblem& problem, const GemmSettings& settings,
                              const std::vector<Dim>& dynamic) {
  if (problem.k && !contains(dynamic, Dim("K"))) return *problem.k;
  if (!settings.assume) return useful_divisor(problem.k.value_or(1));
  std::int64_t multiple = 1;
  for (const Assumption& assumption : *settings.assume) {
    if (assumption.dim.name() == "K") multiple = std::max(multiple, std::min(assumption.divisor, kMaxSize));
  }
  return multiple;
}

void take_choices(GemmProblem& problem, const GemmSettings& settings) {
  copy_choices(settings, problem);
  if (settings.batch_invariant) fix_order_of_sums(problem);
  if (settings.instruction && problem.target == "sm_90a")
    refuse("the setting instruction is for AMD's chips; leave it out for {}", problem.target);
  if ((settings.schedule == "four_wave" || settings.schedule == "asymmetric") && problem.target == "sm_90a")
    refuse("the schedule {} is for AMD's chips; on {} use producer_consumer", *settings.schedule,
           problem.target);
}

}  // namespace

GemmProblem problem_of(const std::string& target, const GemmSettings& settings, const Packing& a,
                       const Packing& b, Scalar c, const std::vector<DimValue>& shape) {
  check_operands(target, settings, a, b, c);
  GemmProblem problem = {.target = target, .a = a, .b = b, .c = c};
  for (const auto& [dim, size] : shape) {
    if (size < 0 || size > kMaxSize)
      refuse("{} is {}, and a size must be from 0 to {}", dim.name(), size, kMaxSize);
    size_of(problem, dim) = size;
  }
  // MX formats promise f32 sums, in whatever layout they come.
  const bool stays_wide = is_mx(b.format) && settings.accumulate == Accumulate::precise;
  problem.accumulate = stays_wide ? Accumulate::exact : settings.accumulate;
  return problem;
}

Schedule schedule_for(GemmProblem problem, const GemmSettings& settings, const std::vector<Dim>& dynamic) {
  take_choices(problem, tuned_settings(settings, problem));
  problem.k_multiple = known_k_multiple(problem, settings, dynamic);
  problem.m_is_compiled_in = !contains(dynamic, Dim("M"));
  Schedule schedule = gemm_schedule(problem);
  if (problem.target == "sm_90a") schedule.accumulate(problem.accumulate);
  schedule.coalesce(settings.coalesce)
      .linearize(settings.linearize)
      .dependent_launch(settings.dependent_launch);
  if (settings.assume) {
    assume_all(schedule, problem, *settings.assume);
  } else {
    assume_what_holds(schedule, problem, dynamic);
  }
  return schedule;
}

}  // namespace swell::kernels
