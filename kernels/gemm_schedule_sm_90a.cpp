// The weights are the tensor cores' first operand, in registers if they must be decoded, and the tokens their
// second. So the tile along M can follow the batch, from 8 to 256.
#include <algorithm>
#include <vector>

#include "gemm_schedule.h"

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

constexpr std::int64_t kProcessors = 132, kSharedBytes = std::int64_t{226} * 1024;
constexpr std::int64_t kGroupWaves = 4, kGroupRows = 64;

// Rates of one processor in a clock cycle, and a tile's fixed cost in cycles, fitted to times on an H100.
constexpr double kProductsPerCycle = 2048, kDecodedPerCycle = 36, kCacheBytesPerCycle = 60,
                 kTileCycles = 2000;

bool is_decoded(const Packing& packing) { return bits_of(packing) < 16; }

/// The bytes of `rows` rows of `depth` elements.
std::int64_t bytes_of(const Packing& packing, std::int64_t rows, std::int64_t depth) {
  return rows * depth * (4 * bits_of(packing) + (is_mx(packing.format) ? 1 : 0)) / 32;
}

/// Rounds of tiles, each a little longer than the slowest of the tensor cores, decoding and the cache.
double estimate_cycles(const GemmProblem& problem, std::int64_t tokens, std::int64_t rows) {
  const std::int64_t k = problem.k.value_or(4096);
  const std::int64_t count = tiles(batch_bucket(problem), tokens) * tiles(problem.n.value_or(4096), rows);
  // A group of waves on its own has nothing to fill its pauses with.
  const double products =
      static_cast<double>((tokens + 16) * rows * k) / kProductsPerCycle * (rows == kGroupRows ? 1.1 : 1);
  const double decoding = is_decoded(problem.b) ? static_cast<double>(rows * k) / kDecodedPerCycle : 0;
  const double fetching = static_cast<double>(bytes_of(problem.a, tokens, k) + bytes_of(problem.b, rows, k)) /
                          kCacheBytesPerCycle;
  return static_cast<double>(tiles(count, kProcessors)) *
         (std::max({products, decoding, fetching}) + (products + decoding + fetching) / 20 + kTileCycles);
}

Triple choose_tile(const GemmProblem& problem) {
  const std::int64_t m = batch_bucket(problem);
  const bool native =
      problem.b.layout == DataLayout::sm90_native || problem.b.layout == DataLayout::sm90_native_wide;
  // Decoding a, or b from bytes, takes the registers that the largest tiles need.
  const std::int64_t most = is_decoded(problem.a) || (is_decoded(problem.b) && !native) ? 128 : 256;
  Triple best = {};
  for (const std::int64_t tokens : {256, 224, 192, 160, 128, 96, 64, 32, 16, 8}) {
    for (const std::int64_t rows : {256, 128, 64}) {
      if (tokens > std::min(m, most) || (rows == kGroupRows && tokens > 128)) continue;
      if (rows == 256 && (tokens != 64 || most != 256)) continue;
      if (best[0] == 0 || estimate_cycles(problem, tokens, rows) < estimate_cycles(problem, best[0], best[1]))
        best = {tokens, rows, 64};
    }
  }
  // Small tiles take deeper steps, so that a step outweighs its waits.
  const std::int64_t least_bytes = std::int64_t{best[0] < 96 ? 17 : 24} * 1024;
  const std::int64_t deepest = is_decoded(problem.a) ? 128 : 512;
  while (bytes_of(problem.a, best[0], best[2]) + bytes_of(problem.b, best[1], best[2]) < least_bytes &&
         best[2] < std::min(deepest, problem.k.value_or(deepest))) {
    best[2] *= 2;
  }
  return best;
}

Triple choose_waves(const GemmProblem& problem, const Triple& tile) {
  const auto along = [](std::int64_t extent) {
    return extent % (2 * kGroupRows) == 0 ? 2 * kGroupWaves : kGroupWaves;
  };
  if (tile[1] % kGroupRows != 0) return {along(tile[0]), 1, 1};
  // More groups decode at once if they split K, as far as their registers reach.
  const std::int64_t most_waves = !is_decoded(problem.b) ? 0 : tile[0] <= 32 ? 16 : tile[0] <= 128 ? 8 : 0;
  std::int64_t splits = 1;
  while (2 * splits * along(tile[1]) <= most_waves && tile[2] % (2 * splits * 64) == 0) splits *= 2;
  return {1, along(tile[1]), splits};
}

}  // namespace

Schedule gemm_schedule_sm_90a(const GemmProblem& problem) {
  const Dim M("M"), N("N"), K("K");
  const Triple tile = problem.tile ? *problem.tile : choose_tile(problem);
  const Triple waves = problem.waves ? *problem.waves : choose_waves(problem, tile);
  Schedule schedule = tiled(tile, waves);

  const std::string name = problem.schedule.value_or("producer_consumer");
  if (name != "producer_consumer") {
    return schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(name == "simple" ? 1 : 2) - 1});
  }

  const std::int64_t step_bytes =
      bytes_of(problem.a, tile[0], tile[2]) + bytes_of(problem.b, tile[1], tile[2]);
  // Room for a decoded a, and for the partial sums of waves that split K.
  std::int64_t room = kSharedBytes - (is_decoded(problem.a) ? 2 * tile[0] * tile[2] : 0);
  if (waves[2] > 1) room -= waves[2] * tile[0] * (tile[1] + 8) * 4;
  const std::int64_t wanted_stages = problem.stages.value_or(4);
  for (const int pieces : {1, 2, 4}) {
    const std::int64_t output_bytes = tile[0] * tile[1] * byte_size(problem.c) / pieces;
    if (waves[2] > 1 || tile[0] < 32 || tile[0] % (16 * pieces) != 0 ||
        output_bytes + wanted_stages * step_bytes > room)
      continue;
    schedule.stage({"c"}).cut(M, pieces);
    room -= output_bytes;
    break;
  }
  // Deeper rings were slower for small batches, whose 132 rings compete for the cache.
  const std::int64_t stages = std::clamp<std::int64_t>(
      std::min<std::int64_t>(room, tile[0] <= 16 ? 136 * 1024 : room) / step_bytes, 1, 8);
  if (is_decoded(problem.b) && tile[2] % (32 * waves[2]) == 0) schedule.cut(K, 2);
  return schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(stages) - 1, .by = Role::producer})
      .overlap_products()
      .persistent()
      .bands(N, 16);
}

}  // namespace swell::kernels
