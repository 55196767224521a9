#include <algorithm>

#include "attention_kernel.h"

namespace swell::kernels {
namespace {

// A warpgroup's rows on sm_90a, and a wave's on AMD's chips.
constexpr std::int64_t kGroupRows = 64, kWaveRows = 32;
constexpr std::int64_t kProcessors = 132, kSharedBytes = 226 * 1024;

Schedule on_sm_90a(Schedule schedule, const AttentionBody& body, const AttentionTile& tile,
                   std::int64_t tiles) {
  const Dim M("M");
  const std::int64_t groups = tile.queries / kGroupRows;
  schedule.waves({{M, 4 * groups}}).stage({"k", "v"}, {.ahead = 1, .by = Role::producer});
  // Turns pay where the softmax takes longer than the products.
  schedule.defer_products().stagger(groups > 1 && body.key_size + body.value_size <= 128).dependent_launch();
  if (groups > 1) schedule.persistent();
  if (body.causal && body.window == 0 && tiles > kProcessors) schedule.mirror(M);

  // Two steps, a ragged step's values and the queries must fit. The rest goes to what gains most from it.
  const std::int64_t step_bytes = tile.keys * (body.key_size + body.value_size) * 2;
  const std::int64_t ragged_bytes = tile.keys * body.value_size * 2,
                     query_bytes = tile.queries * body.key_size * 2;
  std::int64_t spare = kSharedBytes - 2 * step_bytes - ragged_bytes - query_bytes;
  const auto takes = [&](std::int64_t bytes) {
    const bool fits = bytes <= spare;
    if (fits) spare -= std::max<std::int64_t>(bytes, 0);
    return fits;
  };
  const auto is_along_tile = [](const Dim& dim) { return dim.name() == "M" || dim.name() == "N"; };
  if (body.bias && std::ranges::count_if(body.bias_dims, is_along_tile) == 2 &&
      takes(tile.queries * tile.keys * byte_size(*body.bias)))
    schedule.stage({"bias"}, {.by = Role::producer});
  if (takes(tile.queries * body.value_size * byte_size(body.out) - ragged_bytes)) schedule.stage({"o"});
  return schedule.stage({"q"}, {.ahead = groups > 1 && takes(query_bytes) ? 1 : 0, .by = Role::producer});
}

}  // namespace

AttentionTile attention_tile(const Call& call, const AttentionBody& body, std::int64_t queries) {
  const bool is_nvidia = call.target == "sm_90a";
  if (call.settings.has("tile")) {
    const std::vector<std::int64_t> sizes = call.settings.sizes("tile", 2);
    const std::int64_t unit = is_nvidia ? kGroupRows : 16;
    if (sizes[0] % unit != 0 || sizes[1] % 16 != 0)
      refuse("tile is {}x{}; on {} it needs multiples of {} and 16", sizes[0], sizes[1], call.target, unit);
    return {sizes[0], sizes[1]};
  }
  const bool is_wide = std::max(body.key_size, body.value_size) > 128;
  if (!is_nvidia)
    return {is_wide || queries <= 64 ? 64 : 128, is_wide ? 16 : call.target == "gfx950" ? 64 : 32};
  return {queries <= kGroupRows ? kGroupRows : 2 * kGroupRows, is_wide || queries <= kGroupRows ? 64 : 128};
}

Schedule attention_schedule(const std::string& target, const AttentionBody& body, const AttentionTile& tile,
                            const Shape& queries) {
  const Dim B("B"), H("H"), M("M"), N("N");
  Schedule schedule = Schedule().tile({{B, 1}, {H, 1}, {M, tile.queries}, {N, tile.keys}});
  const std::int64_t tiles = queries[0] * queries[1] * ((queries[2] + tile.queries - 1) / tile.queries);
  if (target == "sm_90a") return on_sm_90a(schedule, body, tile, tiles);
  // The queries stay in registers.
  const std::int64_t rows = tile.queries % (4 * kWaveRows) == 0 ? kWaveRows : kWaveRows / 2;
  return schedule.waves({{M, tile.queries / rows}}).stage({"k", "v"}, {.ahead = 1}).spread_over_dies();
}

}  // namespace swell::kernels
