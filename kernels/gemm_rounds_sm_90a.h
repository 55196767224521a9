#pragma once

#include "gemm_space_sm_90a.h"

namespace swell::kernels {

/// How a plan would run on an H100, by counts and peak rates.
struct Rounds {
  /// The tiles along M and N, with those that only fill a cluster.
  double height = 0, width = 0;
  /// The tokens of a tile that its products and its copies cover.
  double multiplied = 0, copied = 0;
  /// The rounds that keep all processors busy, and the steps of each.
  double whole_rounds = 0, steps = 0;
  /// The last round: its workgroups, their steps, and how many of them share a tile.
  double last_busy = 0, last_steps = 0, parts = 0;
  /// What each resource would take alone.
  double products_ns = 0, cache_ns = 0, memory_ns = 0;
  /// What filling in rows past the batch's end and adding up a split sum take besides.
  double zeros_ns = 0, join_ns = 0;
  /// Infinite if the plan cannot serve the batch, as a fixed split cannot in more than one round.
  double total_ns = 0;
};

/// For a batch of `m` rows. N and K must be known.
Rounds rounds_of(const GemmProblem& problem, Products products, const GemmPlan& plan, std::int64_t m);

}  // namespace swell::kernels
