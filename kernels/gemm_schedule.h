#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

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

  /// "simple", "double_buffer", "producer_consumer" or "four_wave".
  std::optional<std::string> schedule;
  /// Along M, N and K.
  std::optional<std::array<std::int64_t, 3>> tile, waves;
  std::optional<int> stages;
  /// The rows of the matrix instruction on AMD's chips: 16 or 32.
  std::optional<int> instruction;
};

/// A schedule for gemm_kernel, with no assumptions.
Schedule gemm_schedule(const GemmProblem& problem);

/// The same for one target.
Schedule gemm_schedule_sm_90a(const GemmProblem& problem);
Schedule gemm_schedule_gfx(const GemmProblem& problem);

/// The bits that one number of the data takes.
int bits_of(const Packing& packing);

/// How many tiles cover a size.
inline std::int64_t tiles(std::int64_t size, std::int64_t tile) { return (size + tile - 1) / tile; }

/// A schedule that has only its tile and its waves.
Schedule tiled(const std::array<std::int64_t, 3>& tile, const std::array<std::int64_t, 3>& waves = {1, 1, 1});

/// The M that a schedule is chosen for. Up to 512 there are 8 of them, so that serving compiles little.
std::int64_t batch_bucket(const GemmProblem& problem);

}  // namespace swell::kernels
