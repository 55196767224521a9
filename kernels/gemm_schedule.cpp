#include "gemm_schedule.h"

#include <algorithm>

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

constexpr std::int64_t kSharedBytes = 227 * 1024;

/// Everything that tells one schedule of gemm from another.
struct Choice {
  Triple tile, waves;
  int cluster = 1;
  bool stage_output = false;
};

std::int64_t bytes_per_64(const Packing& packing) { return packing.format == Format::mxfp4 ? 34 : 128; }

Choice choose(const GemmProblem& problem) {
  const std::int64_t m = problem.m.value_or(4096);
  if (m <= 16) return {{16, 64, 512}, {1, 4, 4}};
  if (m <= 64) return {{64, 64, 256}, {1, 4, 2}};
  return {{256, 128, 64}, {1, 8, 1}, 2, true};
}

}  // namespace

Schedule gemm_schedule(const GemmProblem& problem) {
  const Dim M("M"), N("N"), K("K");
  Choice choice = choose(problem);
  const Triple tile = problem.tile.value_or(problem.target == "cpu" ? Triple{256, 256, 256} : choice.tile),
               waves = problem.waves.value_or(choice.waves);
  Schedule schedule = Schedule()
                          .tile({{M, tile[0]}, {N, tile[1]}, {K, tile[2]}})
                          .waves({{M, waves[0]}, {N, waves[1]}, {K, waves[2]}});
  if (problem.target == "cpu") return schedule;
  const std::int64_t stage =
      (tile[0] * bytes_per_64(problem.a) + tile[1] * bytes_per_64(problem.b)) * tile[2] / 64;
  const int stages = problem.stages.value_or(std::clamp<std::int64_t>((kSharedBytes - 70000) / stage, 1, 6));
  schedule.stage({"a", "b"}, {.ahead = stages - 1, .by = Role::producer}).persistent().overlap_products();
  if (choice.cluster > 1) schedule.cluster(N, 2).bands(N, 16).stage({"c"});
  return schedule;
}

}  // namespace swell::kernels
