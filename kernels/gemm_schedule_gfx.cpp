// Schedules for gfx950 and gfx942. They are judged by their instruction counts: none has run on hardware.
#include <algorithm>

#include "gemm_schedule.h"
#include "refuse.h"

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

bool has_block_factors(const Packing& packing) {
  return packing.scaling == Scaling::block128 || packing.scaling == Scaling::row_block128;
}

/// Whether the chip's matrix instructions take both operands as they are stored.
bool is_native(const GemmProblem& problem) {
  const auto both = [&](auto holds) { return holds(problem.a) && holds(problem.b); };
  if (both([](const Packing& packing) { return bits_of(packing) == 16; })) return true;
  if (problem.target == "gfx942")
    return both([](const Packing& packing) { return packing.format == Format::e4m3fnuz; });
  return both(
      [](const Packing& packing) { return bits_of(packing) <= 8 && packing.format != Format::e4m3fnuz; });
}

/// Whether 32-bit offsets reach all of each tensor, padding included.
bool is_small(const GemmProblem& problem) {
  constexpr double kMostBits = 0x1p33 * 0.99;
  const auto size = [](const std::optional<std::int64_t>& known) {
    return static_cast<double>(known.value_or(1));
  };
  const double m = size(problem.m), n = size(problem.n), k = size(problem.k);
  return std::max({m * k * bits_of(problem.a), n * k * bits_of(problem.b),
                   m * n * 8 * byte_size(problem.c)}) < kMostBits;
}

/// Whether every part can be copied straight to shared memory, 16 bytes a lane. Otherwise the loads are
/// narrow, and need the registers that large tiles would take.
bool copies_wide(const GemmProblem& problem) {
  const auto wide = [&](const Packing& packing) {
    const bool whole_rows = packing.format == Format::mxfp4 || packing.layout != DataLayout::row_major ||
                            problem.k_multiple * bits_of(packing) % 128 == 0;
    return whole_rows && !has_block_factors(packing) &&
           (!is_mx(packing.format) || packing.scale_layout == ScaleLayout::shuffled);
  };
  return problem.target == "gfx950" && problem.regular_operands && is_small(problem) && wide(problem.a) &&
         wide(problem.b);
}

Triple choose_tile(const GemmProblem& problem) {
  const std::int64_t m = batch_bucket(problem), n = problem.n.value_or(4096);
  if (!is_native(problem)) return {std::clamp<std::int64_t>(m, 32, 64), 64, 64};
  // A step is 128 bytes of the wider operand.
  const std::int64_t depth = 1024 / std::max(bits_of(problem.a), bits_of(problem.b));
  if (!copies_wide(problem)) return {std::clamp<std::int64_t>(m, 32, 64), 64, depth};
  const std::int64_t processors = 256;
  for (const std::int64_t side : {256, 128}) {
    if (m >= side && tiles(m, side) * tiles(n, side) >= processors * 3 / 4) return {side, side, depth};
  }
  return {std::clamp<std::int64_t>(m, 32, 64), 64, depth};
}

/// Halves of a and b take turns in two slots each. Each phase multiplies one quarter of the tile, reads the
/// half that a later phase needs, and refills the half that has just been read, for the step after next.
void order_four_wave(Schedule& schedule) {
  const Dim M("M"), N("N");
  const auto multiply = [&](int m, int n) { return Work::multiply({{M, m}, {N, n}}); };
  const auto copy_a = [&](int half) { return Work::copy("a", {{M, half}}); };
  const auto copy_b = [&](int half) { return Work::copy("b", {{N, half}}); };
  const auto read_a = [&](int half, int ahead) { return Work::read("a", {{M, half}}, ahead); };
  const auto read_b = [&](int half, int ahead) { return Work::read("b", {{N, half}}, ahead); };
  schedule.divide(M, 2)
      .divide(N, 2)
      .stage({"a", "b"}, {.ahead = 2, .slots = 2})
      .phases({{multiply(0, 0), copy_a(0), read_b(1, 0)},
               {multiply(0, 1), copy_b(0), read_a(1, 0)},
               {multiply(1, 0), copy_b(1), read_a(0, 1)},
               {multiply(1, 1), copy_a(1), read_b(0, 1)}});
}

}  // namespace

Schedule gemm_schedule_gfx(const GemmProblem& problem) {
  const Triple tile = problem.tile ? *problem.tile : choose_tile(problem);
  const Triple waves = problem.waves.value_or(Triple{2, 2, 1});
  Schedule schedule = tiled(tile, waves);
  schedule.bands(Dim("M"), 4).spread_over_dies();
  if (problem.instruction) schedule.instruction(*problem.instruction);

  const bool is_large =
      tile[0] == 256 && tile[1] == 256 && waves == Triple{2, 2, 1} && copies_wide(problem) && !problem.stages;
  const std::string name = problem.schedule.value_or(is_large ? "four_wave" : "double_buffer");
  if (name == "simple") return schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(1) - 1});
  if (name == "producer_consumer")
    refuse("{} has no producer waves; use the schedule double_buffer or four_wave", problem.target);
  schedule.interleave(is_native(problem));
  if (name == "four_wave") {
    if (problem.stages.value_or(2) != 2)
      refuse("the schedule four_wave has 2 stages, not {}", *problem.stages);
    order_four_wave(schedule);
    return schedule;
  }
  schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(2) - 1})
      .prioritize_products(waves[0] * waves[1] * waves[2] > 4);
  // Shuffled weights are already in the order of the lanes, and go straight to registers while those last.
  const bool fits_registers = tile[1] / waves[1] * tile[2] * bits_of(problem.b) / 8 <= 8192;
  if (problem.b.layout == DataLayout::shuffled && fits_registers)
    schedule.stage({"b"}, {.into = Memory::registers, .ahead = 1});
  return schedule;
}

}  // namespace swell::kernels
