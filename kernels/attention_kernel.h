#pragma once

#include "attention_problem.h"
#include "swell/attention.h"

namespace swell::kernels {

/// All that decides the body of `attention`.
struct AttentionBody : AttentionProblem {
  bool causal = false, q_lengths = false, k_lengths = false;
  /// The bias has only those of B, H, M and N along which it changes.
  std::optional<Scalar> bias;
  std::vector<Dim> bias_dims;
  ScoreFunction score;
  /// The schedule's tile along N. Loops start and end at its multiples where they may.
  std::int64_t keys_per_step = 0;
};

/// q is [B, H, M, D], k is [B, HK, N, D], v is [B, HK, N, E] and o is [B, H, M, E].
Kernel attention_kernel(const AttentionBody& body);

/// Queries and keys in a tile.
struct AttentionTile {
  std::int64_t queries = 0, keys = 0;
};

/// The setting `tile`, or what suits a call with so many queries in each head.
AttentionTile attention_tile(const Call& call, const AttentionBody& body, std::int64_t queries);

/// `queries` is q's shape.
Schedule attention_schedule(const std::string& target, const AttentionBody& body, const AttentionTile& tile,
                            const Shape& queries);

}  // namespace swell::kernels
