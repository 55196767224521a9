#pragma once

#include "attention_problem.h"

namespace swell::kernels {

/// All that decides the body of `paged_attention`.
struct PagedBody : AttentionProblem {
  /// Keys in a page, and in the schedule's tile along N. A step is staged only if it lies in one page.
  std::int64_t page = 0, keys_per_step = 0;
  /// How many workgroups share a sequence's keys.
  std::int64_t parts = 1;
};

/// q is [B, H, D], k is [P, S, HK, D], v is [P, S, HK, E], page_table is [B, L] and lengths is [B]. No tensor
/// has G, the queries of one key head, or N, the keys. With one part it writes o [B, H, E], and otherwise
/// each part's state: peaks and totals [B, H, X], and sums [B, H, X, E].
Kernel paged_attention_kernel(const PagedBody& body);

/// Makes o of those states.
Kernel paged_attention_join_kernel(const PagedBody& body);

}  // namespace swell::kernels
