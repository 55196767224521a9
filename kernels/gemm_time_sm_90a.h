#pragma once

#include "gemm_schedule.h"
#include "gemm_tilings_sm_90a.h"

namespace swell::kernels {

struct GemmPlan {
  Tiling tiling;
  /// Into how many parts K is split. With `streams`, the launch decides instead.
  int parts = 1;
  bool streams = false;
  /// Whether it serves only batches that read b once.
  bool only_one_row = false;
};

/// What a plan would take on an H100 for a batch of `m` rows. Infinite if it cannot serve them, as a split
/// cannot in more than one round.
double estimate_ns(const GemmProblem& problem, const Measurements& measured, const GemmPlan& plan,
                   std::int64_t m);

}  // namespace swell::kernels
