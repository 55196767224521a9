#include "gemm_batches.h"

#include <algorithm>

namespace swell::kernels {
namespace {

// Each is one more loop to compile.
constexpr std::int64_t kMostShorterLengths = 3;

std::vector<std::int64_t> batches_served(const GemmProblem& problem) {
  if (problem.m_is_compiled_in) return {*problem.m};
  if (!problem.batches.empty()) return problem.batches;
  std::vector<std::int64_t> batches = distinct_batches();
  GemmProblem other = problem;
  std::erase_if(batches, [&](std::int64_t m) {
    other.m = m;
    return batch_bucket(other) != batch_bucket(problem);
  });
  return batches;
}

}  // namespace

std::vector<std::int64_t> distinct_batches() {
  // The heights of tiles go in these steps.
  std::vector<std::int64_t> batches;
  for (std::int64_t m = 8; m <= kLargestShared; m += m < 48 ? 8 : 16) batches.push_back(m);
  return batches;
}

// Larger batches have schedules of their own, and the shortest tile has nothing to save.
bool suits_balance(std::int64_t tokens, std::int64_t m) { return tokens > 8 && m <= kLargestShared; }

std::int64_t product_length(std::int64_t tokens, std::int64_t m) {
  const std::int64_t step = tokens <= 64 ? 8 : tokens <= 160 ? 16 : 32;
  const std::int64_t share = m <= 1 ? 1 : tiles(m, tiles(m, tokens));
  return tokens - std::min((tokens - share) / step, kMostShorterLengths) * step;
}

void balance_batch(Schedule& schedule, const GemmProblem& problem, std::int64_t tokens, bool are_columns) {
  // Shares would cut through the blocks of other layouts.
  const bool can = problem.m && problem.a.layout == DataLayout::row_major && !is_mx(problem.a.format);
  if (!can || !problem.is_balanced.value_or(suits_balance(tokens, *problem.m))) return;
  std::vector<int> lengths;
  for (const std::int64_t m : batches_served(problem)) {
    if (const std::int64_t length = product_length(tokens, m);
        are_columns && length < tokens && length % 8 == 0)
      lengths.push_back(static_cast<int>(length));
  }
  schedule.balance(Dim("M"), lengths);
}

}  // namespace swell::kernels
