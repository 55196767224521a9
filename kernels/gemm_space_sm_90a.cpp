#include "gemm_space_sm_90a.h"

#include <algorithm>

#include "gemm_batches.h"

namespace swell::kernels {
namespace {

constexpr std::int64_t kShortestPart = 256;
constexpr int kFewestStages = kRingDepths.front();

void add_splits(const GemmProblem& problem, const Tiling& tiling, std::vector<GemmPlan>& plans) {
  const auto [tokens, rows, depth] = tiling.tile;
  if (rows >= 128 && rows % 64 == 0) plans.push_back({&tiling, kMostStreamParts, Reduction::stream});
  for (const int parts : {2, 3, 4, 5, 6, 7, 8, 12, 16}) {
    if (*problem.k < parts * std::max(kShortestPart, depth)) break;
    if (parts <= 4 || parts == 6 || parts % 8 == 0) plans.push_back({&tiling, parts, Reduction::fill});
    if (tiles(*problem.n, rows) * parts > kSm90Processors) continue;
    plans.push_back({&tiling, parts});
    // Larger clusters leave some processors unused.
    const GemmPlan in_cluster = {&tiling, parts, Reduction::cluster};
    if (parts == 2 && room_for_steps(problem, in_cluster) >= kFewestStages) plans.push_back(in_cluster);
  }
}

}  // namespace

std::optional<Products> products_of(const GemmProblem& problem) {
  const Packing &a = problem.a, &b = problem.b;
  if (!problem.regular_operands || a.layout != DataLayout::row_major ||
      problem.k_multiple * bits_of(a) % 128 != 0)
    return std::nullopt;
  const bool has_blocks = has_block_scales(a) || has_block_scales(b),
             is_plain = b.layout == DataLayout::row_major;
  if (bits_of(a) == 16 && b.layout == DataLayout::sm90_native) return Products::decoded;
  if (bits_of(a) == 16 && b.format == a.format && is_plain) return Products::wide;
  if (!has_fp8_products(problem)) return std::nullopt;
  const bool is_fast = problem.accumulate == Accumulate::fast;
  if (b.format == Format::mxfp4 && is_fast && !has_blocks) return Products::narrow_decoded;
  if (!is_plain) return std::nullopt;
  if (!has_blocks) return is_fast ? Products::narrow : Products::promoted;
  if (a.scaling != Scaling::row_block128 || b.scaling != Scaling::block128) return std::nullopt;
  // The copy engine takes rows of four scales.
  const bool copies_scales = problem.k_multiple % 512 == 0;
  if (!problem.scales_by_block) return copies_scales ? Products::scales_by_row : Products::loaded_scales;
  return copies_scales ? std::optional(Products::scales_by_block) : std::nullopt;
}

bool has_row_scales(const GemmProblem& problem) {
  return problem.a.scaling == Scaling::row || problem.b.scaling == Scaling::row;
}

std::vector<GemmPlan> plans_for(const GemmProblem& problem, std::span<const Tiling> tilings) {
  std::vector<GemmPlan> plans;
  for (const Tiling& tiling : tilings) {
    // Scales by row or column take the registers that the largest tiles need.
    const std::int64_t most_sums = tiling.waves[0] * tiling.waves[1] > 8 ? 80 : 128;
    if (has_row_scales(problem) && tiling.sums_per_thread() > most_sums) continue;
    plans.push_back({&tiling});
    if (tiling.cluster == std::array{1, 1} && tiling.sums_per_thread() <= 128)
      add_splits(problem, tiling, plans);
  }
  for (GemmPlan& plan : plans) plan.is_balanced = suits_balance(plan.tiling->tile[0], *problem.m);
  return plans;
}

double step_bytes_of(const GemmProblem& problem, const Tiling& tiling) {
  const auto [tokens, rows, depth] = tiling.tile;
  return static_cast<double>(bytes_of(problem.a, tokens, depth) + bytes_of(problem.b, rows, depth));
}

int room_for_steps(const GemmProblem& problem, const GemmPlan& plan) {
  const Tiling& tiling = *plan.tiling;
  // The parts of a sum that meet in shared memory.
  const std::int64_t parts =
      (tiling.waves[2] > 1 ? tiling.waves[2] : 0) + (plan.reduce == Reduction::cluster ? 1 : 0);
  const std::int64_t room = kSm90SharedBytes - parts * tiling.tile[0] * (tiling.tile[1] + 8) * 4;
  return static_cast<int>(static_cast<double>(room) / step_bytes_of(problem, tiling));
}

GemmProblem with_plan(GemmProblem problem, const GemmPlan& plan, int most_stages) {
  problem.tile = plan.tiling->tile;
  problem.waves = plan.tiling->waves;
  problem.cluster = plan.tiling->cluster;
  problem.most_stages = most_stages;
  problem.split_k = plan.parts;
  problem.is_balanced = plan.is_balanced;
  if (plan.reduce != Reduction::ordered) problem.reduce = plan.reduce;
  return problem;
}

}  // namespace swell::kernels
