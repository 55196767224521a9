#pragma once

#include "gemm_schedule.h"

// How one schedule on sm_90a serves batches of several sizes.

namespace swell::kernels {

/// The largest of each run of batch sizes up to kLargestShared that the same schedule is best for.
std::vector<std::int64_t> distinct_batches();

/// Whether tiles of `tokens` are balanced for a batch of `m`, where the problem does not say.
bool suits_balance(std::int64_t tokens, std::int64_t m);

/// The length of the products in a balanced tile of `tokens` that are their columns, for a batch of `m`.
std::int64_t product_length(std::int64_t tokens, std::int64_t m);

/// Balances the tiles of a small batch, with the lengths that its schedule's batches take.
void balance_batch(Schedule& schedule, const GemmProblem& problem, std::int64_t tokens, bool are_columns);

}  // namespace swell::kernels
