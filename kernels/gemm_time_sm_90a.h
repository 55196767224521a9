#pragma once

#include "gemm_fit_sm_90a.h"

// What a plan would take on an H100: a rough time from its rounds, corrected by small networks.

namespace swell::kernels {

using Features = std::array<float, Network::kFeatures>;

/// What the networks know of a plan that can serve a batch of `m` rows.
Features features_of(const GemmProblem& problem, Products products, const GemmPlan& plan, std::int64_t m);

/// Nanoseconds for each of kRingDepths. Infinite for a depth that adds nothing to the one before.
using RingTimes = std::array<double, kRingDepths.size()>;

/// The times of each plan for a batch of `m` rows. They are infinite if it cannot serve them, and only rough
/// if it is far from the fastest.
std::vector<RingTimes> estimate_ns(const GemmProblem& problem, Products products,
                                   std::span<const GemmPlan> plans, std::int64_t m);

}  // namespace swell::kernels
