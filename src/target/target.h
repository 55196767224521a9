#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "layout/layout.h"
#include "swell/scalar.h"

namespace swell::target {

/// The dimensions of a matrix instruction's own layouts.
inline constexpr int kRow = 0, kColumn = 1, kDepth = 2;

/// A family of matrix instructions: d[row, column] += a[row, depth] * b[column, depth].
struct MatrixInstruction {
  std::vector<Scalar> operand_types;
  /// The neighbouring waves that issue one instruction together.
  int waves = 1;
  int rows = 0, depth = 0;
  /// An instruction has any multiple of `column_unit` columns up to `max_columns`.
  int column_unit = 0, max_columns = 0;
  /// For one unit of columns; further units follow in the registers.
  layout::Layout accumulator;
  /// Of operands in registers. An empty layout means that the operand must be in shared memory.
  layout::Layout a, b;
  /// Whether it can read its operands from swizzled panels of shared memory, while the wave goes on.
  bool reads_shared = false;
};

/// What an engine that copies boxes between global and shared memory demands.
struct CopyEngine {
  /// 0 if the chip has none.
  int max_rank = 0;
  int max_box_extent = 0;
  /// Of the buffer, its strides, and a box's rows and start.
  int global_alignment_bytes = 0;
  int shared_alignment_bytes = 0;
};

/// A chip, as the shared passes see it.
struct Target {
  std::string_view name;
  int lanes = 0;
  int max_waves = 0;
  int max_cluster = 1;
  int registers_per_processor = 0, max_registers_per_thread = 0;
  /// A processor spreads its waves and its registers evenly over this many schedulers.
  int schedulers = 0;
  std::int64_t shared_bytes = 0;
  int shared_banks = 0;
  int max_access_bytes = 0;
  MatrixInstruction matrix;
  CopyEngine copy_engine;
};

/// Throws for an unknown name, listing the known ones.
const Target& find_target(std::string_view name);

}  // namespace swell::target
