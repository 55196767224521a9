// Schedules for gfx950 and gfx942. They are judged by their instruction counts: none has run on hardware.
#include <algorithm>

#include "gemm_orders_gfx.h"
#include "gemm_schedule.h"
#include "refuse.h"

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

constexpr std::int64_t kProcessors = 256;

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
  for (const std::int64_t side : {256, 128}) {
    if (m >= side && tiles(m, side) * tiles(n, side) >= kProcessors * 3 / 4) return {side, side, depth};
  }
  return {std::clamp<std::int64_t>(m, 32, 64), 64, depth};
}

/// Small batches split K until most processors have work, but leave each part a few steps.
std::int64_t choose_parts(const GemmProblem& problem, const Triple& tile) {
  constexpr std::int64_t kLargestBatch = 256, kFewestSteps = 8, kMostParts = 16;
  const std::int64_t m = batch_bucket(problem);
  if (m > kLargestBatch || !problem.n || !problem.k) return 1;
  const std::int64_t count = std::max<std::int64_t>(1, tiles(m, tile[0]) * tiles(*problem.n, tile[1]));
  return std::min({kProcessors / count, *problem.k / tile[2] / kFewestSteps, kMostParts});
}

/// Whether a wave's share of a step is an even number of matrix instructions deep.
bool has_halves(const GemmProblem& problem, std::int64_t depth) {
  const bool narrow = is_native(problem) && bits_of(problem.a) <= 8;
  return depth % (!narrow ? 64 : problem.target == "gfx950" && problem.instruction != 32 ? 256 : 128) == 0;
}

void order_by_name(Schedule& schedule, const GemmProblem& problem, const std::string& name,
                   std::int64_t depth) {
  const bool halves = has_halves(problem, depth);
  if (name == "simple") {
    schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(1) - 1});
  } else if (name == "double_buffer") {
    order_double_buffer(schedule, problem.stages.value_or(2) - 1, halves);
  } else if (name == "ping_pong") {
    std::vector<std::string> scales;
    if (is_mx(problem.a.format)) scales.emplace_back("a_scale");
    if (is_mx(problem.b.format)) scales.emplace_back("b_scale");
    // In a step of two phases, a copy one step ahead would be waited for at once.
    order_ping_pong(schedule, problem.stages.value_or(halves ? 2 : 3) - 1, halves, scales);
  } else if (name == "producer_consumer") {
    refuse("{} has no producer waves; use the schedule double_buffer or four_wave", problem.target);
  } else if (problem.stages.value_or(2) != 2) {
    refuse("the schedule {} has 2 stages, not {}", name, *problem.stages);
  } else {
    (name == "asymmetric" ? order_asymmetric : order_four_wave)(schedule);
    if (name == "four_wave" || !is_native(problem)) schedule.interleave(is_native(problem));
  }
}

}  // namespace

Schedule gemm_schedule_gfx(const GemmProblem& problem) {
  const Triple tile = problem.tile ? *problem.tile : choose_tile(problem);
  const Triple waves = problem.waves.value_or(problem.schedule == "ping_pong"    ? Triple{2, 4, 1}
                                              : problem.schedule == "asymmetric" ? Triple{1, 4, 1}
                                                                                 : Triple{2, 2, 1});
  Schedule schedule = tiled(tile, waves);
  schedule.bands(Dim("M"), 4).spread_over_dies();
  if (problem.instruction) schedule.instruction(*problem.instruction);
  split_sum(schedule, problem, choose_parts(problem, tile));
  // A word of shuffled scales spans 256 of K, and so two such steps.
  const bool shuffled_scales =
      problem.a.scale_layout == ScaleLayout::shuffled || problem.b.scale_layout == ScaleLayout::shuffled;
  if (shuffled_scales && tile[2] == 128 && bits_of(problem.a) + bits_of(problem.b) == 8)
    schedule.unroll(Dim("K"), 2);

  const bool is_large =
      tile[0] == 256 && tile[1] == 256 && waves == Triple{2, 2, 1} && copies_wide(problem) && !problem.stages;
  if (problem.schedule || is_large) {
    order_by_name(schedule, problem, problem.schedule.value_or("four_wave"), tile[2] / waves[2]);
    return schedule;
  }
  schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(2) - 1})
      .interleave(is_native(problem))
      .prioritize_products(waves[0] * waves[1] * waves[2] > 4);
  // Shuffled weights are already in the order of the lanes, and go straight to registers while those last.
  const bool fits_registers = tile[1] / waves[1] * tile[2] * bits_of(problem.b) / 8 <= 8192;
  if (problem.b.layout == DataLayout::shuffled && fits_registers)
    schedule.stage({"b"}, {.into = Memory::registers, .ahead = 1});
  return schedule;
}

}  // namespace swell::kernels
