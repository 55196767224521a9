// Schedules for the grouped product. On sm_90a the weights are the tensor cores' first operand, as in gemm,
// so a block can have any multiple of 8 rows. Those for AMD's chips have not run on hardware.
#include "experts_schedule.h"

#include <algorithm>
#include <array>
#include <bit>

#include "gemm_schedule.h"

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

// Of an H100's processor. Each workgroup also takes room for its barriers, and some for the system.
constexpr std::int64_t kSharedBytes = std::int64_t{228} * 1024, kReservedBytes = 2048;
constexpr std::int64_t kGroupRows = 64, kGroupWaves = 4;

struct Choice {
  /// Along tokens, the weights' rows in one product, and depth.
  Triple tile, waves;
};

bool is_native(const Packing& packing) {
  return packing.layout == DataLayout::sm90_native || packing.layout == DataLayout::sm90_native_wide;
}

bool has_block_factors(const Packing& packing) {
  return packing.scaling == Scaling::block128 || packing.scaling == Scaling::row_block128;
}

std::int64_t products_of(const Stack& stack) { return stack.gating.has_halves() ? 2 : 1; }

/// What registers and shared memory have room for. The native layouts need no more than 128 to keep the
/// tensor cores busy.
std::int64_t most_block_rows(const std::string& target, const Stack& stack, Scalar result) {
  if (target != "sm_90a") return target == "gfx950" && result == bf16 ? 128 : 64;
  if (is_native(stack.packing)) return 128;
  return (has_block_factors(stack.packing) || result == f32 ? 128 : 256) / products_of(stack);
}

/// Deep steps outweigh their waits, where several fit.
Triple tile_sm_90a(const Stack& stack, std::int64_t tokens, Scalar result) {
  if (!is_native(stack.packing))
    return {tokens, 2 * kGroupRows, tokens * products_of(stack) <= 48 ? 128 : 64};
  if (tokens > 80 && (stack.gating.has_halves() || result == f32)) return {tokens, 2 * kGroupRows, 64};
  if (tokens > 80 && stack.rows % (3 * kGroupRows) == 0) return {tokens, 3 * kGroupRows, 64};
  const bool is_deep = stack.depth % 192 == 0 && tokens * products_of(stack) <= 128;
  return {tokens, tokens <= 16 ? kGroupRows : 2 * kGroupRows, is_deep ? 192 : 128};
}

/// Each wave decodes its own rows of the weights.
Triple tile_gfx(const Stack& stack, std::int64_t tokens) {
  const bool is_shallow = bits_of(stack.packing) == 16 && stack.gating.has_halves();
  return {tokens, tokens > 80 ? 128 / products_of(stack) : 64, is_shallow ? 32 : 64};
}

Choice choose(const Call& call, const Stack& stack, std::int64_t block_rows, Scalar result) {
  const bool is_sm_90a = call.target == "sm_90a";
  Choice choice{is_sm_90a ? tile_sm_90a(stack, block_rows, result) : tile_gfx(stack, block_rows)};
  if (call.settings.has("tile")) std::ranges::copy(call.settings.sizes("tile", 3), choice.tile.begin());
  choice.waves = {1, kGroupWaves * (is_sm_90a ? tiles(choice.tile[1], kGroupRows) : 1), 1};
  if (call.settings.has("waves")) std::ranges::copy(call.settings.sizes("waves", 3), choice.waves.begin());
  return choice;
}

int steps_ahead(const Call& call, std::int64_t chosen) {
  const std::int64_t stages = call.settings.integer_or("stages", chosen);
  if (stages < 1 || stages > 16) refuse("stages is {}, and can be 1 to 16", stages);
  return static_cast<int>(stages) - 1;
}

void stage_sm_90a(Schedule& schedule, const Call& call, const Stack& stack, const Choice& choice,
                  Scalar result) {
  const auto [tokens, rows, depth] = choice.tile;
  // Under few tokens decoding sets the pace, and takes 16 waves on a processor to keep up with memory.
  const std::int64_t waves = choice.waves[0] * choice.waves[1] * choice.waves[2] * products_of(stack);
  const std::int64_t workgroups =
      is_native(stack.packing) && tokens <= 32 ? std::max<std::int64_t>(1, 16 / waves) : 1;
  const std::int64_t partial_bytes = choice.waves[2] > 1 ? choice.waves[2] * 4 * products_of(stack) : 0;
  const std::int64_t room =
      kSharedBytes / workgroups - kReservedBytes - tokens * (rows + 8) * (byte_size(result) + partial_bytes);
  // Scales that are an array of their own come at least 16 bytes to a row.
  const std::int64_t least_scale_bytes =
      is_mx(stack.packing.format) || has_block_factors(stack.packing) ? 16 : 0;
  const std::int64_t weight_bytes = rows * (depth * bits_of(stack.packing) / 8 +
                                            (is_native(stack.packing) ? depth / 32 : least_scale_bytes));
  const std::int64_t stages =
      std::clamp<std::int64_t>(room / (2 * tokens * depth + products_of(stack) * weight_bytes), 1, 8);
  schedule.stage({"x", "w"}, {.ahead = steps_ahead(call, stages), .by = Role::producer})
      .overlap_products()
      .persistent(static_cast<int>(workgroups));
  // An expert's blocks then find its weights in the cache.
  if (tokens >= 128 && !is_native(stack.packing)) schedule.bands(Dim("S"), 4);
  if (bits_of(stack.packing) < 16 && depth % (32 * choice.waves[2]) == 0) schedule.cut(Dim("K"), 2);
}

void stage_gfx(Schedule& schedule, const Call& call, const Stack& stack) {
  schedule.stage({"x", "w"}, {.ahead = steps_ahead(call, 2)})
      .spread_over_dies()
      .interleave(bits_of(stack.packing) == 16);
  // Shuffled weights are already in the order of the lanes.
  if (stack.packing.layout == DataLayout::shuffled)
    schedule.stage({"w"}, {.into = Memory::registers, .ahead = 1});
}

}  // namespace

std::int64_t whole_tile(std::int64_t size) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
}

std::int64_t choose_block_rows(const Call& call, const Stack& stack, std::int64_t rows, Scalar result) {
  if (call.settings.has("tile")) return call.settings.sizes("tile", 3)[0];
  // Most experts should fit one block, though some get more than the mean.
  const std::int64_t mean = tiles(rows, stack.experts);
  const std::int64_t wanted = mean <= 8 ? 16 : mean <= 36 ? 48 : mean <= 68 ? 80 : mean <= 160 ? 128 : 256;
  return std::min(wanted, most_block_rows(call.target, stack, result));
}

ProductSchedule product_schedule(const Call& call, const Stack& stack, std::int64_t block_rows,
                                 Scalar result) {
  const Dim S("S"), M("M"), N("N"), P("P"), K("K");
  const Choice choice = choose(call, stack, block_rows, result);
  const auto [tokens, rows, depth] = choice.tile;
  ProductSchedule made{Schedule().tile({{S, 1}, {N, rows}, {K, depth}}), {{M, tokens}}};
  if (stack.gating.is_interleaved) {
    if (rows % 2 != 0) refuse("a tile of {} rows would part gates from their up rows; make it even", rows);
    made.schedule.tile({{N, rows / 2}});
    made.local_sizes.push_back({P, rows});
  }
  made.schedule.waves(
      {{M, choice.waves[0]}, {stack.gating.is_interleaved ? P : N, choice.waves[1]}, {K, choice.waves[2]}});
  if (call.target == "sm_90a") stage_sm_90a(made.schedule, call, stack, choice, result);
  if (call.target.starts_with("gfx")) stage_gfx(made.schedule, call, stack);
  return made;
}

}  // namespace swell::kernels
