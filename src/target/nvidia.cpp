// The H100. Limits: CUDA C++ Programming Guide, compute capability 9.0. Fragments: PTX ISA, `wgmma`.
#include "target/target.h"

namespace swell::target {
namespace {

using layout::Layout;
using layout::Level;

Layout fragment(int across) {
  return {{{Level::registers, 2, across, 1},
           {Level::registers, 2, kRow, 8},
           {Level::lane, 4, across, 2},
           {Level::lane, 8, kRow, 1},
           {Level::wave, 4, kRow, 16}}};
}

MatrixInstruction wgmma(Scalar type) {
  Layout a = fragment(kDepth);
  a.digits.push_back({Level::registers, 2, kDepth, 8});
  return {.name = "wgmma",
          .operands = {{type, a}},
          .rows = 64,
          .depth = 16,
          .column_unit = 8,
          .max_columns = 256,
          .accumulator = fragment(kColumn),
          .reads_shared = true};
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
      .matrices = {wgmma(Scalar::bf16), wgmma(Scalar::f16)},
      .copy_engine = {
          .max_rank = 5, .max_box_extent = 256, .global_alignment_bytes = 16, .shared_alignment_bytes = 128}};
}

}  // namespace swell::target
