#pragma once

#include "gemm_schedule.h"
#include "gemm_tilings_sm_90a.h"

namespace swell::kernels {

struct GemmPlan {
  Tiling tiling;
  /// Into how many parts K is split; at most, where the launch decides.
  int parts = 1;
  Reduction reduce = Reduction::ordered;
};

/// What a plan would take on an H100 for a batch of `m` rows. Infinite if it cannot serve them, as a fixed
/// split cannot in more than one round.
double estimate_ns(const GemmProblem& problem, const Measurements& measured, const GemmPlan& plan,
                   std::int64_t m);

}  // namespace swell::kernels
