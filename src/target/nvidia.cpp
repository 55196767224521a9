// The H100. Limits: CUDA C++ Programming Guide, compute capability 9.0. Fragments: PTX ISA, `wgmma`.
#include "target/target.h"

namespace swell::target {
namespace {

using layout::Layout;
using layout::Level;

/// A lane holds runs of `run` neighbours along `across`.
Layout fragment(int across, int run) {
  return {{{Level::registers, run, across, 1},
           {Level::registers, 2, kRow, 8},
           {Level::lane, 4, across, run},
           {Level::lane, 8, kRow, 1},
           {Level::wave, 4, kRow, 16}}};
}

/// It sums 32 bytes of each row.
MatrixInstruction wgmma(const std::vector<Scalar>& types) {
  const int run = 4 / byte_size(types.front());
  Layout a = fragment(kDepth, run);
  a.digits.push_back({Level::registers, 2, kDepth, 4 * run});
  MatrixInstruction instruction{.name = "wgmma",
                                .rows = 64,
                                .depth = 8 * run,
                                .column_unit = 8,
                                .max_columns = 256,
                                .accumulator = fragment(kColumn, 2),
                                .reads_shared = true,
                                .short_sums = byte_size(types.front()) == 1 && is_float(types.front())};
  for (const Scalar type : types) instruction.operands.push_back({type, a});
  return instruction;
}

}  // namespace

Target make_sm_90a() {
  return {
      .name = "sm_90a",
      .lanes = 32,
      .max_waves = 32,
      .group_waves = 4,
      .max_cluster = 8,
      .registers_per_processor = 65536,
      .max_registers_per_thread = 255,
      .schedulers = 4,
      .shared_bytes = std::int64_t{227} * 1024,
      .shared_banks = 32,
      .max_access_bytes = 16,
      .matrices = {wgmma({Scalar::bf16}), wgmma({Scalar::f16}), wgmma({Scalar::e4m3, Scalar::e5m2}),
                   wgmma({Scalar::i8})},
      .copy_engine = {
          .max_rank = 5, .max_box_extent = 256, .global_alignment_bytes = 16, .shared_alignment_bytes = 128}};
}

}  // namespace swell::target
