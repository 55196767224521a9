#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "layout/layout.h"
#include "swell/scalar.h"

namespace swell::target {

/// The dimensions of a matrix instruction's own layouts.
inline constexpr int kRow = 0, kColumn = 1, kDepth = 2;

/// The numbers under one E8M0 scale.
inline constexpr int kScaleBlock = 32;

/// A type that a matrix instruction takes.
struct MatrixOperand {
  /// u8 stands for two FP4 codes, and then `kDepth` counts bytes.
  Scalar type = Scalar::bf16;
  /// In registers, as the first and as the second operand. Empty where it must be in shared memory.
  layout::Layout a, b;
};

/// A family of matrix instructions: d[row, column] += a[row, depth] * b[column, depth].
struct MatrixInstruction {
  /// What the back end spells it from.
  std::string_view name;
  /// Any two of these go together.
  std::vector<MatrixOperand> operands;
  int rows = 0, depth = 0;
  /// An instruction has any multiple of `column_unit` columns up to `max_columns`.
  int column_unit = 0, max_columns = 0;
  /// For one unit of columns; further units follow in the registers.
  layout::Layout accumulator;
  /// Of the E8M0 scales, with `kDepth` counting blocks. Empty if it takes none.
  MatrixOperand scales;
  /// Whether it can read its operands from swizzled panels of shared memory, while the wave goes on.
  bool reads_shared = false;
  /// How many instructions in a row cover `depth`, each with its share of a lane's elements. Both operands
  /// are then in another order along the sum, and a lane can read its elements for all at once.
  int repeats = 1;
  /// Whether its sums keep fewer bits than f32 has.
  bool short_sums = false;

  /// Null if it does not take the type.
  const MatrixOperand* operand(Scalar type) const;
};

/// What copying between global and shared memory, past the registers, demands.
struct CopyEngine {
  int max_rank = 0;
  /// Of an engine that moves whole boxes, both ways, and signals their arrival.
  int max_box_extent = 0;
  /// Otherwise every lane reads this many bytes with one instruction, widest first, and waves count those.
  std::vector<int> lane_bytes;
  /// Of the buffer, its strides, and a box's rows and start.
  int global_alignment_bytes = 0;
  int shared_alignment_bytes = 0;

  bool is_counted() const { return !lane_bytes.empty(); }
};

/// Which back end a chip has.
enum class Family : std::uint8_t { nvidia, amd };

/// A chip, as the shared passes see it.
struct Target {
  std::string_view name;
  Family family = Family::nvidia;
  int lanes = 0;
  int max_waves = 0;
  /// The neighbouring waves that issue a matrix instruction together.
  int group_waves = 1;
  int max_cluster = 1;
  /// Workgroups go to the dies in turn.
  int dies = 1;
  int registers_per_processor = 0, max_registers_per_thread = 0;
  /// A processor spreads its waves and its registers evenly over this many schedulers.
  int schedulers = 0;
  std::int64_t shared_bytes = 0;
  int shared_banks = 0;
  /// The lanes in the order in which a 16-byte shared read serves them, where that is not their own.
  std::vector<int> wide_read_order;
  /// Whether a shared read can transpose 16-bit elements.
  bool transposes_reads = false;
  /// Whether it has Opcode::swap_lanes.
  bool swaps_lanes = false;
  int max_access_bytes = 0;
  /// The preferred ones first.
  std::vector<MatrixInstruction> matrices;
  CopyEngine copy_engine;
};

/// Throws for an unknown name, listing the known ones.
const Target& find_target(std::string_view name);

/// The chips that `find_target` knows.
Target make_sm_90a();
Target make_gfx950();
Target make_gfx942();

}  // namespace swell::target
