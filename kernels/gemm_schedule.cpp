#include "gemm_schedule.h"

#include <algorithm>

namespace swell::kernels {

int bits_of(const Packing& packing) {
  return packing.format == Format::mxfp4 ? 4 : 8 * byte_size(storage_type(packing.format));
}

std::int64_t bytes_of(const Packing& packing, std::int64_t rows, std::int64_t depth) {
  return rows * depth * (4 * bits_of(packing) + (is_mx(packing.format) ? 1 : 0)) / 32;
}

int wanted_stages(const GemmProblem& problem) {
  return problem.stages.value_or(std::min(problem.most_stages.value_or(4), 4));
}

bool has_block_scales(const Packing& packing) {
  return packing.scaling == Scaling::block128 || packing.scaling == Scaling::row_block128;
}

Schedule& stage_operands(Schedule& schedule, const GemmProblem& problem, int stages, bool b_is_read_once) {
  // The few rows of tiles of a small batch read b at about the same time, so it need not stay for them
  // either.
  const bool drops_b = b_is_read_once || batch_bucket(problem) <= kLargestShared;
  return schedule.stage({"a"}, {.ahead = stages - 1, .by = Role::producer})
      .stage({"b"}, {.ahead = stages - 1, .by = Role::producer, .non_temporal = drops_b})
      .overlap_products();
}

Schedule tiled(const std::array<std::int64_t, 3>& tile, const std::array<std::int64_t, 3>& waves) {
  const Dim M("M"), N("N"), K("K");
  return Schedule()
      .tile({{M, tile[0]}, {N, tile[1]}, {K, tile[2]}})
      .waves({{M, waves[0]}, {N, waves[1]}, {K, waves[2]}});
}

void form_planned_clusters(Schedule& schedule, const GemmProblem& problem) {
  const auto [along_m, along_n] = problem.cluster.value_or(std::array{1, 1});
  if (along_m > 1) schedule.cluster(Dim("M"), along_m);
  if (along_n > 1) schedule.cluster(Dim("N"), along_n);
}

void split_sum(Schedule& schedule, const GemmProblem& problem, std::int64_t parts, Reduction reduction) {
  if (splits_at_launch(problem)) parts = kMostStreamParts;
  if (problem.split_k) parts = *problem.split_k;
  if (parts > 1) schedule.split(Dim("K"), static_cast<int>(parts), problem.reduce.value_or(reduction));
}

std::int64_t batch_bucket(const GemmProblem& problem) {
  constexpr std::array<std::int64_t, 8> kBuckets = {8, 16, 32, 64, 128, 256, 384, 512};
  const std::int64_t m = problem.m.value_or(4096);
  const auto* bucket = std::ranges::lower_bound(kBuckets, m);
  return bucket == kBuckets.end() || problem.cluster ? m : *bucket;
}

Schedule gemm_schedule(const GemmProblem& problem) {
  if (problem.target.starts_with("gfx")) return gemm_schedule_gfx(problem);
  if (problem.target == "sm_90a") {
    const GemmProblem planned = planned_for_sm_90a(problem);
    if (const std::optional<Schedule> plain = gemm_schedule_sm_90a_plain(planned)) return *plain;
    return has_fp8_products(planned) ? gemm_schedule_sm_90a_fp8(planned) : gemm_schedule_sm_90a(planned);
  }
  if (problem.target != "cpu") return gemm_schedule_sm_90a(problem);
  const std::int64_t rows = std::min<std::int64_t>(batch_bucket(problem), 256);
  const std::int64_t n = problem.n.value_or(256), columns = n <= 16 ? 16 : n <= 64 ? 64 : 256;
  return tiled(problem.tile.value_or(std::array<std::int64_t, 3>{rows, columns, 256}));
}

}  // namespace swell::kernels
