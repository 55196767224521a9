// The weights are the tensor cores' first operand, in registers if they must be decoded, and the tokens their
// second. So the tile along M can follow the batch, from 8 to 256.
#include <algorithm>
#include <vector>

#include "gemm_batches.h"

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

constexpr std::int64_t kProcessors = kSm90Processors, kSharedBytes = kSm90SharedBytes;
constexpr std::int64_t kGroupWaves = 4, kGroupRows = 64;

// Rates of one processor in a clock cycle, and a tile's fixed cost in cycles, fitted to times on an H100.
constexpr double kProductsPerCycle = 2048, kDecodedPerCycle = 36, kCacheBytesPerCycle = 60,
                 kTileCycles = 2000;
// The same for the whole chip's memory, and for the ticket that the parts of a split sum take.
constexpr double kMemoryBytesPerCycle = 1650, kJoinCycles = 2500;
// Larger clusters leave some processors unused.
constexpr std::int64_t kLargestFullCluster = 2, kShortestPart = 512;
// A shorter sum does not repay adding up the parts of tall tiles among waves.
constexpr std::int64_t kLongSum = 6144;

bool is_decoded(const Packing& packing) { return bits_of(packing) < 16; }

std::int64_t tile_count(const GemmProblem& problem, std::int64_t tokens, std::int64_t rows) {
  return tiles(batch_bucket(problem), tokens) * tiles(problem.n.value_or(4096), rows);
}

/// Rounds of tiles, each a little longer than the slowest of the tensor cores, decoding and the cache, and
/// all together no faster than memory.
double estimate_cycles(const GemmProblem& problem, std::int64_t tokens, std::int64_t rows,
                       std::int64_t parts) {
  const std::int64_t whole = problem.k.value_or(4096), k = tiles(whole, parts);
  const auto rounds = static_cast<double>(tiles(tile_count(problem, tokens, rows) * parts, kProcessors));
  // A group of waves on its own has nothing to fill its pauses with. Nor do its short steps hide the rows
  // past a batch's end, which take the copy engine several times as long as those that exist.
  const double pauses = rows != kGroupRows ? 1 : tokens > 64 && whole >= kLongSum ? 1.22 : 1.1;
  const double products = static_cast<double>((tokens + 16) * rows * k) / kProductsPerCycle * pauses;
  const double decoding = is_decoded(problem.b) ? static_cast<double>(rows * k) / kDecodedPerCycle : 0;
  const double fetching = static_cast<double>(bytes_of(problem.a, tokens, k) + bytes_of(problem.b, rows, k)) /
                          kCacheBytesPerCycle;
  const double memory = static_cast<double>(problem.n.value_or(4096)) *
                        static_cast<double>(bytes_of(problem.b, 1, whole)) / kMemoryBytesPerCycle;
  const double joining =
      parts == 1 ? 0
                 : kJoinCycles + static_cast<double>((parts + 1) * tokens * rows * 4) / kCacheBytesPerCycle;
  return std::max(rounds * std::max({products, decoding, fetching}), memory) +
         rounds * ((products + decoding + fetching) / 20 + kTileCycles + joining);
}

/// Into how many parts to split K. Splitting pays only while it gives idle processors work.
std::int64_t choose_parts(const GemmProblem& problem, std::int64_t tokens, std::int64_t rows) {
  if (problem.split_k) return std::min<std::int64_t>(*problem.split_k, kProcessors);
  if (!problem.m || !problem.n || !problem.k || rows == 3 * kGroupRows) return 1;
  const std::int64_t most = std::min(
      {kProcessors / std::max<std::int64_t>(1, tile_count(problem, tokens, rows)), *problem.k / kShortestPart,
       problem.reduce == Reduction::cluster ? kLargestFullCluster : kProcessors});
  std::int64_t best = 1;
  for (std::int64_t parts = 2; parts <= most; ++parts) {
    if (estimate_cycles(problem, tokens, rows, parts) < estimate_cycles(problem, tokens, rows, best))
      best = parts;
  }
  return best;
}

bool is_sound(const GemmProblem& problem, std::int64_t tokens, std::int64_t rows) {
  const std::int64_t m = batch_bucket(problem);
  const bool native =
      problem.b.layout == DataLayout::sm90_native || problem.b.layout == DataLayout::sm90_native_wide;
  // Decoding a, or b from bytes, takes the registers that the largest tiles need.
  const bool is_lean = !is_decoded(problem.a) && (!is_decoded(problem.b) || native);
  const std::int64_t most = is_lean ? 256 : 128;
  if (tokens > std::min(m, most)) return false;
  // Each of two teams is one group of waves.
  if (problem.schedule == "ping_pong" && (rows == 256 || tokens * rows > most * kGroupRows)) return false;
  if (rows <= 2 * kGroupRows) return rows > kGroupRows || tokens <= 128;
  if (!is_lean) return false;
  // The tokens are the first operand of the narrower two.
  if (!is_decoded(problem.b)) return rows == 256 ? tokens == 64 || tokens == 96 : tokens == 128;
  if (rows == 256) return m <= 16 || tokens == 64 || tokens == 96;
  return rows == 3 * kGroupRows && !problem.schedule && (m <= 16 || tokens == 128 || tokens == 160);
}

Triple choose_tile(const GemmProblem& problem) {
  const auto cycles = [&](std::int64_t tokens, std::int64_t rows) {
    return estimate_cycles(problem, tokens, rows, choose_parts(problem, tokens, rows));
  };
  Triple best = {};
  for (const std::int64_t tokens : {256, 224, 192, 160, 128, 96, 64, 32, 16, 8, 208, 176}) {
    for (const std::int64_t rows : {256, 128, 64, 192, 160}) {
      if (!is_sound(problem, tokens, rows)) continue;
      if (best[0] == 0 || cycles(tokens, rows) < cycles(best[0], best[1])) best = {tokens, rows, 64};
    }
  }
  // Small tiles take deeper steps, so that a step outweighs its waits.
  const std::int64_t least_bytes =
      std::int64_t{best[0] < (best[1] == kGroupRows ? 64 : 96) || best[1] >= 192 ? 17 : 24} * 1024;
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
  if (tile[1] % kGroupRows != 0 ||
      (along(tile[0]) > along(tile[1]) && tile[1] > 128 && !is_decoded(problem.b)))
    return {along(tile[0]), 1, 1};
  if (is_decoded(problem.b) && (tile[1] == 3 * kGroupRows || (tile[1] == 4 * kGroupRows && tile[0] <= 16)))
    return {1, tile[1] / 16, 1};
  // More groups decode at once if they split K, as far as their registers reach.
  const std::int64_t most_waves = !is_decoded(problem.b) || problem.batch_invariant                 ? 0
                                  : tile[0] <= 32                                                   ? 16
                                  : tile[0] <= (problem.k.value_or(kLongSum) < kLongSum ? 64 : 128) ? 8
                                                                                                    : 0;
  std::int64_t splits = 1;
  while (splits < 2 && 2 * splits * along(tile[1]) <= most_waves && tile[2] % (2 * splits * 64) == 0)
    splits *= 2;
  return {1, along(tile[1]), splits};
}

}  // namespace

Schedule gemm_schedule_sm_90a(const GemmProblem& problem) {
  const Dim M("M"), N("N"), K("K");
  const Triple tile = problem.tile ? *problem.tile : choose_tile(problem);
  const int teams = problem.schedule == "ping_pong" ? 2 : 1;
  const Triple waves = problem.waves ? *problem.waves
                       : teams > 1   ? Triple{1, kGroupWaves, 1}
                                     : choose_waves(problem, tile);
  Schedule schedule = tiled(tile, waves);
  const std::int64_t parts = choose_parts(problem, tile[0], tile[1]);
  split_sum(schedule, problem, parts);
  form_planned_clusters(schedule, problem);

  const std::string name = problem.schedule.value_or("producer_consumer");
  if (name == "simple" || name == "double_buffer") {
    return schedule.stage({"a", "b"}, {.ahead = problem.stages.value_or(name == "simple" ? 1 : 2) - 1});
  }

  balance_batch(schedule, problem, tile[0], waves[0] == 1);
  const std::int64_t step_bytes =
      bytes_of(problem.a, tile[0], tile[2]) + bytes_of(problem.b, tile[1], tile[2]);
  const std::int64_t count = tile_count(problem, tile[0], tile[1]);
  // Room for a decoded a, and for the partial sums of waves that split K.
  std::int64_t room = kSharedBytes - (is_decoded(problem.a) ? 2 * tile[0] * tile[2] : 0);
  if (waves[2] > 1) room -= teams * waves[2] * tile[0] * (tile[1] + 8) * 4;
  if (problem.reduce == Reduction::cluster) {
    room -= tile[0] * tile[1] * 4;
  } else if (teams > 1 || count * parts > kProcessors) {
    schedule.persistent().teams(teams);
  }
  for (const int pieces : {1, 2, 4}) {
    const std::int64_t output_bytes = teams * tile[0] * tile[1] * byte_size(problem.c) / pieces;
    if (waves[2] > 1 || tile[0] < 32 || tile[0] % (16 * pieces) != 0 ||
        output_bytes + wanted_stages(problem) * step_bytes > room)
      continue;
    schedule.stage({"c"}).cut(M, pieces);
    room -= output_bytes;
    break;
  }
  // Deeper rings were slower for small batches, whose 132 rings compete for the cache.
  if (tile[0] <= 16 && !problem.most_stages)
    room = std::min<std::int64_t>(room, (tile[1] >= 192 ? 112 : 136) * 1024);
  const std::int64_t stages = std::clamp<std::int64_t>(room / step_bytes, 1, problem.most_stages.value_or(8));
  if (is_decoded(problem.b) && tile[2] % (32 * waves[2]) == 0) schedule.cut(K, 2);
  const bool is_one_row = batch_bucket(problem) <= tile[0];
  if (!is_one_row && count > kProcessors) schedule.bands(N, 16);
  return stage_operands(schedule, problem, problem.stages.value_or(stages), is_one_row);
}

}  // namespace swell::kernels
