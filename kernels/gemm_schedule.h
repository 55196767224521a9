#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "swell/gemm.h"
#include "swell/swell.h"

namespace swell::kernels {

/// An H100's processors, and the shared memory of each that rings and outputs may take.
inline constexpr std::int64_t kSm90Processors = 132, kSm90SharedBytes = std::int64_t{226} * 1024;
/// A launch that chooses the number of parts takes up to this many.
inline constexpr int kMostStreamParts = 16;

/// Batches up to this that come at launch share eight schedules.
inline constexpr std::int64_t kLargestShared = 512;

/// The plans that batches share, by kind of product, N and K. Choosing them takes milliseconds.
struct PlanMemo {
  std::mutex mutex;
  std::map<std::array<std::int64_t, 4>, std::vector<std::size_t>> chosen;
};

/// What the heuristic knows, and what the user has decided for it.
struct GemmProblem {
  /// A target's name, or "cpu".
  std::string target;
  Packing a, b;
  Scalar c = bf16;
  /// The sizes to be fast for, where known. The schedule is right for any. For given N and K, M from 1 to 512
  /// gives at most 8 schedules.
  std::optional<std::int64_t> m, n, k;
  /// Whether the code will serve this M alone, so that the limit above saves no compile.
  bool m_is_compiled_in = false;
  /// What the compiled code will know K to be a multiple of.
  std::int64_t k_multiple = 1;
  /// Whether every array of a and b has rows of neighbouring elements, aligned to 16 bytes or dense.
  bool regular_operands = true;
  /// Whether a's scales for one block of K are neighbours, and not those of one row.
  bool scales_by_block = false;
  Accumulate accumulate = Accumulate::precise;

  /// These are as in GemmSettings.
  std::optional<std::string> schedule;
  std::optional<std::array<std::int64_t, 3>> tile, waves;
  std::optional<int> stages, instruction, split_k;
  std::optional<Reduction> reduce;
  /// Waves split K only if `waves` says so.
  bool batch_invariant = false;
  /// Along M and N. Only a plan sets it, with the tile, the waves and the split; `m` is then the largest that
  /// it serves.
  std::optional<std::array<int, 2>> cluster;
  /// A plan's too. The ring is shallower where no more fits.
  std::optional<int> most_stages;
  /// Whether the tiles along M take equal shares, and the batches that the plan serves.
  std::optional<bool> is_balanced;
  std::vector<std::int64_t> batches;
  /// May be null.
  std::shared_ptr<PlanMemo> memo;
};

/// Whether a GemmSettings or a GemmProblem decides any part of the schedule.
bool has_choices(const auto& given) {
  return given.schedule || given.tile || given.waves || given.stages || given.instruction || given.split_k ||
         given.reduce;
}

/// Copies those parts to either.
void copy_choices(const GemmSettings& from, auto& to) {
  to.schedule = from.schedule;
  to.tile = from.tile;
  to.waves = from.waves;
  to.stages = from.stages;
  to.instruction = from.instruction;
  to.split_k = from.split_k;
  to.reduce = from.reduce;
}

/// A schedule for gemm_kernel, with no assumptions.
Schedule gemm_schedule(const GemmProblem& problem);

/// The same for one target.
Schedule gemm_schedule_sm_90a(const GemmProblem& problem);
Schedule gemm_schedule_gfx(const GemmProblem& problem);

/// The problem with the choices that measurements on an H100 favour, or as it is where there are none.
GemmProblem planned_for_sm_90a(GemmProblem problem);

/// Whether sm_90a multiplies the operands in 8 bits, and the schedule for that.
bool has_fp8_products(const GemmProblem& problem);
Schedule gemm_schedule_sm_90a_fp8(const GemmProblem& problem);

/// sm_90a's schedule for a batch of operands that need no decoding. Empty where the others are better.
std::optional<Schedule> gemm_schedule_sm_90a_plain(const GemmProblem& problem);

bool has_block_scales(const Packing& packing);

/// The steps for which staging the output must leave room.
int wanted_stages(const GemmProblem& problem);

/// Has producers fill a ring with a and b, under the products.
Schedule& stage_operands(Schedule& schedule, const GemmProblem& problem, int stages, bool b_is_read_once);

/// The bits that one number of the data takes.
int bits_of(const Packing& packing);

/// The bytes of `rows` rows of `depth` elements, with MX scales.
std::int64_t bytes_of(const Packing& packing, std::int64_t rows, std::int64_t depth);

/// How many tiles cover a size.
inline std::int64_t tiles(std::int64_t size, std::int64_t tile) { return (size + tile - 1) / tile; }

/// A schedule that has only its tile and its waves.
Schedule tiled(const std::array<std::int64_t, 3>& tile, const std::array<std::int64_t, 3>& waves = {1, 1, 1});

/// Forms the clusters of the problem's plan, if it has one.
void form_planned_clusters(Schedule& schedule, const GemmProblem& problem);

inline bool splits_at_launch(const GemmProblem& problem) {
  return problem.reduce == Reduction::stream || problem.reduce == Reduction::fill;
}

/// Splits K as the settings say, or else into `parts` that are added by `reduction`.
void split_sum(Schedule& schedule, const GemmProblem& problem, std::int64_t parts,
               Reduction reduction = Reduction::ordered);

/// The M that a schedule is chosen for. Without a plan there are 8 of them up to 512, so that serving
/// compiles little.
std::int64_t batch_bucket(const GemmProblem& problem);

}  // namespace swell::kernels
