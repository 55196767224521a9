#pragma once

#include <span>

#include "gemm_schedule.h"

// The plans that gemm chooses among for an H100.

namespace swell::kernels {

/// The kinds of product that have plans.
enum class Products {
  /// 16-bit floats by MXFP4.
  decoded,
  /// 16-bit floats.
  wide,
  /// 8-bit floats whose whole sum stays in the tensor cores.
  narrow,
  /// 8-bit floats whose short sums are added in f32.
  promoted,
  /// 8-bit floats by MXFP4.
  narrow_decoded,
  /// Block scales, with a's block by block.
  scales_by_block,
  /// Block scales, with a's row by row.
  scales_by_row,
  /// The same in rows that the copy engine cannot bring.
  loaded_scales
};
inline constexpr int kProductKinds = 8;

std::optional<Products> products_of(const GemmProblem& problem);

bool has_row_scales(const GemmProblem& problem);

/// How many networks estimate a time, and how many numbers each has learnt about a tiling.
inline constexpr std::size_t kNetworks = 3, kTraits = 5;

struct Tiling {
  /// Along M, N and K.
  std::array<std::int64_t, 3> tile, waves;
  /// Along M and N.
  std::array<int, 2> cluster;
  /// What its times showed that its sizes do not, as inputs of each network in turn.
  std::array<float, kNetworks * kTraits> traits = {};

  std::int64_t sums_per_thread() const { return tile[0] * tile[1] / (32 * waves[0] * waves[1]); }
};

/// A plan leaves its ring open, since one estimate covers all of these depths.
inline constexpr std::array kRingDepths = {3, 4, 5, 6, 8};

struct GemmPlan {
  const Tiling* tiling = nullptr;
  /// Into how many parts K is split; at most, where the launch decides.
  int parts = 1;
  Reduction reduce = Reduction::ordered;
  bool is_balanced = false;
};

/// Each tiling that suits the problem with each way to split its K. The sizes must be known.
std::vector<GemmPlan> plans_for(const GemmProblem& problem, std::span<const Tiling> tilings);

/// The bytes of a and b in one step.
double step_bytes_of(const GemmProblem& problem, const Tiling& tiling);

/// About how many steps fit into shared memory.
int room_for_steps(const GemmProblem& problem, const GemmPlan& plan);

/// The problem with the plan's choices, and a ring that is no deeper than `most_stages`.
GemmProblem with_plan(GemmProblem problem, const GemmPlan& plan, int most_stages);

}  // namespace swell::kernels
