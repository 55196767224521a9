// The MI355X and the MI300X. Fragments: the CDNA3 and CDNA4 ISA guides, "Matrix Arithmetic Instructions".
// Instructions have the names of LLVM's intrinsics.
#include <algorithm>

#include "target/target.h"

namespace swell::target {
namespace {

using layout::Layout;
using layout::Level;

constexpr int kLanes = 64, kWidestRunBytes = 16;

/// A lane holds one row, and the groups of lanes take turns at runs of the depth.
MatrixOperand operand(Scalar type, int rows, int depth) {
  const int groups = kLanes / rows, run = std::min(depth / groups, kWidestRunBytes / byte_size(type));
  const auto fragment = [&](int across) {
    return Layout{{{Level::registers, run, kDepth, 1},
                   {Level::registers, depth / groups / run, kDepth, run * groups},
                   {Level::lane, rows, across, 1},
                   {Level::lane, groups, kDepth, run}}};
  };
  return {type, fragment(kRow), fragment(kColumn)};
}

/// A lane receives one column, and the groups of lanes take turns at four rows.
MatrixInstruction mfma(std::string_view name, const std::vector<Scalar>& types, int rows, int depth) {
  const int groups = kLanes / rows;
  MatrixInstruction instruction{.name = name,
                                .rows = rows,
                                .depth = depth,
                                .column_unit = rows,
                                .max_columns = rows,
                                .accumulator = {{{Level::registers, 4, kRow, 1},
                                                 {Level::registers, rows / groups / 4, kRow, 4 * groups},
                                                 {Level::lane, rows, kColumn, 1},
                                                 {Level::lane, groups, kRow, 4}}}};
  for (const Scalar type : types)
    instruction.operands.push_back(operand(type, rows, type == Scalar::u8 ? depth / 2 : depth));
  return instruction;
}

MatrixInstruction scaled_mfma(std::string_view name, int rows, int depth) {
  MatrixInstruction instruction = mfma(name, {Scalar::e4m3, Scalar::e5m2, Scalar::u8}, rows, depth);
  instruction.scales = operand(Scalar::u8, rows, depth / kScaleBlock);
  return instruction;
}

/// Two in a row, whose operands a lane reads as 16 bytes, free of bank conflicts.
MatrixInstruction mfma_pair(std::string_view name, Scalar type, int depth) {
  MatrixInstruction instruction = mfma(name, {type}, 16, 2 * depth);
  instruction.repeats = 2;
  return instruction;
}

/// From runs of four lanes, by their first. gfx942's are in Composable Kernel's "Understanding AMD GPU LDS
/// and Bank Conflicts", and gfx950's in Triton's Gluon tutorial on CDNA4.
std::vector<int> lane_order(const std::vector<int>& firsts) {
  std::vector<int> order;
  for (const int half : {0, kLanes / 2}) {
    for (const int first : firsts)
      order.insert(order.end(), {half + first, half + first + 1, half + first + 2, half + first + 3});
  }
  return order;
}

Target cdna(std::string_view name) {
  return {.name = name,
          .family = Family::amd,
          .lanes = kLanes,
          .max_waves = 16,
          .dies = 8,
          .registers_per_processor = 4 * 512 * kLanes,
          .max_registers_per_thread = 512,
          .schedulers = 4,
          .max_access_bytes = 16,
          .copy_engine = {.max_rank = 8, .global_alignment_bytes = 4, .shared_alignment_bytes = 16}};
}

}  // namespace

Target make_gfx950() {
  Target target = cdna("gfx950");
  target.shared_bytes = std::int64_t{160} * 1024;
  target.shared_banks = 64;
  target.wide_read_order = lane_order({0, 12, 20, 24, 4, 8, 16, 28});
  target.transposes_reads = true;
  target.swaps_lanes = true;
  target.copy_engine.lane_bytes = {16, 4};
  target.matrices = {scaled_mfma("mfma.scale.f32.16x16x128.f8f6f4", 16, 128),
                     scaled_mfma("mfma.scale.f32.32x32x64.f8f6f4", 32, 64),
                     mfma("mfma.f32.16x16x32.bf16", {Scalar::bf16}, 16, 32),
                     mfma("mfma.f32.16x16x32.f16", {Scalar::f16}, 16, 32),
                     mfma("mfma.f32.16x16x16bf16.1k", {Scalar::bf16}, 16, 16),
                     mfma("mfma.f32.16x16x16f16", {Scalar::f16}, 16, 16),
                     mfma("mfma.f32.32x32x16.bf16", {Scalar::bf16}, 32, 16),
                     mfma("mfma.f32.32x32x16.f16", {Scalar::f16}, 32, 16),
                     mfma("mfma.i32.16x16x64.i8", {Scalar::i8}, 16, 64),
                     mfma("mfma.i32.16x16x32.i8", {Scalar::i8}, 16, 32),
                     mfma("mfma.i32.32x32x32.i8", {Scalar::i8}, 32, 32)};
  return target;
}

Target make_gfx942() {
  Target target = cdna("gfx942");
  target.shared_bytes = std::int64_t{64} * 1024;
  target.shared_banks = 32;
  target.wide_read_order = lane_order({0, 20, 4, 16, 8, 28, 12, 24});
  target.copy_engine.lane_bytes = {4};
  target.matrices = {mfma_pair("mfma.f32.16x16x32.fp8.fp8", Scalar::e4m3fnuz, 32),
                     mfma_pair("mfma.f32.16x16x16bf16.1k", Scalar::bf16, 16),
                     mfma_pair("mfma.f32.16x16x16f16", Scalar::f16, 16),
                     mfma("mfma.f32.16x16x32.fp8.fp8", {Scalar::e4m3fnuz}, 16, 32),
                     mfma("mfma.f32.32x32x16.fp8.fp8", {Scalar::e4m3fnuz}, 32, 16),
                     mfma("mfma.f32.16x16x16bf16.1k", {Scalar::bf16}, 16, 16),
                     mfma("mfma.f32.16x16x16f16", {Scalar::f16}, 16, 16),
                     mfma("mfma.f32.32x32x8bf16.1k", {Scalar::bf16}, 32, 8),
                     mfma("mfma.f32.32x32x8f16", {Scalar::f16}, 32, 8),
                     mfma_pair("mfma.i32.16x16x32.i8", Scalar::i8, 32),
                     mfma("mfma.i32.16x16x32.i8", {Scalar::i8}, 16, 32),
                     mfma("mfma.i32.32x32x16.i8", {Scalar::i8}, 32, 16)};
  return target;
}

}  // namespace swell::target
