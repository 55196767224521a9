#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "swell/gemm.h"
#include "swell/swell.h"

namespace swell::kernels {

/// What the heuristic knows, and what the user has decided for it.
struct GemmProblem {
  /// A target's name, or "cpu".
  std::string target;
  Packing a, b;
  Scalar c = bf16;
  /// The sizes to be fast for, where known. The schedule is right for any. For given N and K, M from 1 to 512
  /// gives at most 8 schedules.
  std::optional<std::int64_t> m, n, k;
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
};

/// A schedule for gemm_kernel, with no assumptions.
Schedule gemm_schedule(const GemmProblem& problem);

/// The same for one target.
Schedule gemm_schedule_sm_90a(const GemmProblem& problem);
Schedule gemm_schedule_gfx(const GemmProblem& problem);

/// Whether sm_90a multiplies the operands in 8 bits, and the schedule for that.
bool has_fp8_products(const GemmProblem& problem);
Schedule gemm_schedule_sm_90a_fp8(const GemmProblem& problem);

/// sm_90a's schedule for a batch of operands that need no decoding. Empty where the others are better.
std::optional<Schedule> gemm_schedule_sm_90a_plain(const GemmProblem& problem);

bool has_block_scales(const Packing& packing);

/// Has producers fill a ring with a and b, under the products.
Schedule& stage_operands(Schedule& schedule, int stages, bool b_is_read_once);

/// The bits that one number of the data takes.
int bits_of(const Packing& packing);

/// How many tiles cover a size.
inline std::int64_t tiles(std::int64_t size, std::int64_t tile) { return (size + tile - 1) / tile; }

/// A schedule that has only its tile and its waves.
Schedule tiled(const std::array<std::int64_t, 3>& tile, const std::array<std::int64_t, 3>& waves = {1, 1, 1});

/// Splits K as the settings say, or else into `parts` that are added by `reduction`.
void split_sum(Schedule& schedule, const GemmProblem& problem, std::int64_t parts,
               Reduction reduction = Reduction::ordered);

/// The M that a schedule is chosen for. Up to 512 there are 8 of them, so that serving compiles little.
std::int64_t batch_bucket(const GemmProblem& problem);

}  // namespace swell::kernels
