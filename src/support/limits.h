#pragma once

#include <cstdint>

// Limits that no chip or format sets. Each is far above real use, and below where time or memory would run
// out. docs/limits.md lists them with the others.

namespace swell::limits {

/// Axes of a tensor or a tile. NumPy has the same limit.
inline constexpr std::int64_t kRank = 64;
/// Elements of one tile, which `cpu` holds whole.
inline constexpr std::int64_t kTileElements = std::int64_t{1} << 28;
/// Tensors that a kernel declares, shared ones too.
inline constexpr std::int64_t kTensors = 4096;
/// Loops inside each other. Each level adds states in which the inner ones must be analysed.
inline constexpr std::int64_t kLoopDepth = 10;
/// Loops and branches inside each other.
inline constexpr std::int64_t kRegionDepth = 100;
/// Symbols, quotients, remainders and minima of one index, written out in full.
inline constexpr std::int64_t kIndexAtoms = 1000;
/// Values of a kernel as it is traced, and at any stage of compiling.
inline constexpr std::int64_t kTracedValues = 1 << 17, kCompiledValues = 1 << 20;

/// Operations that one wave, or on `cpu` one workgroup, may run in a simulator. SWELL_SIMULATOR_STEPS, which
/// is read once, replaces the default.
std::int64_t simulated_steps();

}  // namespace swell::limits
