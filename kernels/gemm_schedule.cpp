#include "gemm_schedule.h"

#include <algorithm>

namespace swell::kernels {

std::int64_t batch_bucket(const GemmProblem& problem) {
  constexpr std::array<std::int64_t, 8> kBuckets = {8, 16, 32, 64, 128, 256, 384, 512};
  const std::int64_t m = problem.m.value_or(4096);
  const auto* bucket = std::ranges::lower_bound(kBuckets, m);
  return bucket == kBuckets.end() ? m : *bucket;
}

Schedule gemm_schedule(const GemmProblem& problem) {
  if (problem.target.starts_with("gfx")) return gemm_schedule_gfx(problem);
  if (problem.target != "cpu") return gemm_schedule_sm_90a(problem);
  const auto [m, n, k] = problem.tile.value_or(
      std::array<std::int64_t, 3>{std::min<std::int64_t>(batch_bucket(problem), 256), 256, 256});
  return Schedule().tile({{Dim("M"), m}, {Dim("N"), n}, {Dim("K"), k}});
}

}  // namespace swell::kernels
