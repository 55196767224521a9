// 8-bit products. The tokens are the tensor cores' first operand where they fill its 64 rows, so that a
// thread needs only two of their scales. Weights that pass through registers, and small batches, turn that
// around.
#include <algorithm>
#include <vector>

#include "gemm_batches.h"

namespace swell::kernels {
namespace {

using Triple = std::array<std::int64_t, 3>;

constexpr std::int64_t kProcessors = kSm90Processors, kSharedBytes = kSm90SharedBytes;
constexpr std::int64_t kGroupWaves = 4, kGroupRows = 64, kBlock = 128;
/// The sums that a thread can hold, short ones included.
constexpr std::int64_t kMostSums = 192;

// Rates of one processor in a clock cycle, and a tile's fixed cost in cycles, fitted to times on an H100.
constexpr double kProductsPerCycle = 4096, kDecodedPerCycle = 28, kCacheBytesPerCycle = 55,
                 kTileCycles = 2000;

class Planner {
 public:
  explicit Planner(const GemmProblem& problem)
      : problem_(problem),
        decodes_(problem.b.format == Format::mxfp4),
        blocks_(has_block_scales(problem.a) || has_block_scales(problem.b)),
        promotes_(blocks_ || problem.accumulate != Accumulate::fast),
        copies_(problem.regular_operands && problem.k_multiple % 16 == 0) {}

  Triple choose_tile() const {
    const std::int64_t m = batch_bucket(problem_);
    Triple best = {};
    for (const std::int64_t tokens : {256, 224, 192, 160, 128, 96, 64, 32, 16, 8, 208, 176}) {
      for (const std::int64_t rows : {128, 256, 224, 192, 160, 96, 64, 32}) {
        const Triple tile = {tokens, rows, kBlock};
        // Two tiles of a small batch would each read the weights.
        if (tokens <= m && (tokens == m || m > 32) && is_sound(tile) &&
            (best[0] == 0 || cycles(tile) < cycles(best)))
          best = tile;
      }
    }
    // Small tiles take deeper steps, so that a step outweighs its waits.
    while (!blocks_ && copies_ && step_bytes(best) < 16 * 1024 && best[2] < problem_.k.value_or(4096))
      best[2] *= 2;
    return best;
  }

  Triple choose_waves(const Triple& tile) const {
    const bool turned = weights_first(tile);
    const std::int64_t rows = tile[turned ? 1 : 0], columns = tile[turned ? 0 : 1];
    if (!turned && rows == 3 * kGroupRows) return {3 * kGroupWaves, 1, 1};
    if (rows % (2 * kGroupRows) == 0)
      return turned ? Triple{1, 2 * kGroupWaves, 1} : Triple{2 * kGroupWaves, 1, 1};
    // A second group of waves fills the pauses of the first.
    if (!turned) return {kGroupWaves, columns % 32 == 0 ? 2 : 1, 1};
    return {1, kGroupWaves, tile[2] % (2 * kBlock) == 0 && !blocks_ && !problem_.batch_invariant ? 2 : 1};
  }

  Schedule schedule(const Triple& tile, const Triple& waves) const {
    const Dim M("M"), N("N"), K("K");
    Schedule schedule = tiled(tile, waves);
    const std::int64_t parts = problem_.split_k.value_or(choose_parts(tile));
    split_sum(schedule, problem_, parts);
    form_planned_clusters(schedule, problem_);
    if (parts == 1 && !problem_.reduce && !problem_.cluster) form_clusters(schedule, tile);
    if (prefetches_scales(tile)) {
      if (has_block_scales(problem_.a)) schedule.stage({"a_scale"}, {.into = Memory::registers, .ahead = 2});
      if (has_block_scales(problem_.b)) schedule.stage({"b_scale"}, {.into = Memory::registers, .ahead = 2});
    }
    // A short sum lies beside the whole one, so a large tile takes turns with its halves.
    const bool halves = promotes_ && 2 * sums_of(tile, waves) > kMostSums;
    const std::size_t longer = tile[0] > tile[1] ? 0 : 1, columns = waves[1] % kGroupWaves == 0 ? 0 : 1;
    if (halves) schedule.divide(longer == 0 ? M : N, 2);
    balance_batch(schedule, problem_, tile[0], waves[0] == 1 && !(halves && longer == 0));

    // Room for an operand that passes through registers, and for the partial sums of waves that split K.
    std::int64_t room = kSharedBytes - (copies_ ? 0 : tile[columns] * tile[2]);
    if (waves[2] > 1) room -= waves[2] * tile[0] * (tile[1] + 8) * 4;
    if (problem_.reduce == Reduction::cluster) {
      room -= tile[0] * tile[1] * 4;
    } else if (tile_count(tile) * parts > kProcessors) {
      schedule.persistent();
    }
    const std::int64_t width = tile[columns] / (halves && longer == columns ? 2 : 1);
    for (const int pieces : {1, 2, 4}) {
      const std::int64_t bytes = tile[0] * tile[1] * byte_size(problem_.c) / (halves ? 2 : 1) / pieces;
      if (waves[2] > 1 || tile[0] < 32 || width % (16 * pieces) != 0 ||
          bytes + wanted_stages(problem_) * step_bytes(tile) > room) {
        continue;
      }
      schedule.stage({"c"}).cut(columns == 0 ? M : N, pieces);
      room -= bytes;
      break;
    }
    // Deeper rings were slower for small batches, whose 132 rings compete for the cache.
    if (tile[0] <= 16 && !problem_.most_stages) room = std::min<std::int64_t>(room, 128 * 1024);
    const int stages = problem_.stages.value_or(
        std::clamp<std::int64_t>(room / step_bytes(tile), 1, problem_.most_stages.value_or(8)));
    if (decodes_ && tile[2] % (64 * waves[2]) == 0) schedule.cut(K, 2);
    const bool is_one_row = batch_bucket(problem_) <= tile[0];
    if (!is_one_row && tile_count(tile) > kProcessors)
      schedule.bands(N, std::max<std::int64_t>(1, 2048 / tile[1]));
    return stage_operands(schedule, problem_, stages, is_one_row);
  }

 private:
  bool weights_first(const Triple& tile) const {
    return tile[0] % kGroupRows != 0 ||
           (tile[1] % kGroupRows == 0 && (decodes_ || problem_.b.layout == DataLayout::shuffled));
  }

  std::int64_t tile_count(const Triple& tile) const {
    return tiles(batch_bucket(problem_), tile[0]) * tiles(problem_.n.value_or(4096), tile[1]);
  }

  /// Half of the processors already keep memory busy, so only fewer tiles than that gain by a split.
  std::int64_t choose_parts(const Triple& tile) const {
    if (!problem_.m || !problem_.n || !problem_.k || tile_count(tile) > kProcessors / 3) return 1;
    const std::int64_t most =
        problem_.reduce == Reduction::cluster ? 2 : kProcessors / std::max<std::int64_t>(1, tile_count(tile));
    return std::clamp<std::int64_t>(*problem_.k / 2048, 1, most);
  }

  /// Sharing an operand pays only where the cache sets the pace.
  void form_clusters(Schedule& schedule, const Triple& tile) const {
    if (!copies_ || weights_first(tile)) return;
    const std::int64_t m = batch_bucket(problem_);
    if (tile[0] == 128 && tile[1] <= 128 && (tile[1] == 128 || !promotes_) && (m == 256 || m == 512))
      schedule.cluster(Dim("M"), 2);
    if (tile[0] == 192 && blocks_) schedule.cluster(Dim("N"), 2);
  }

  /// The copy engine takes as long over a row's scale as over its step, so threads load the scales themselves
  /// where they have registers to spare.
  bool prefetches_scales(const Triple& tile) const {
    return blocks_ && !problem_.scales_by_block && tile[0] >= kGroupRows && tile[0] <= 128 &&
           tile[1] <= 128 && !weights_first(tile);
  }

  static std::int64_t sums_of(const Triple& tile, const Triple& waves) {
    return tile[0] * tile[1] / (32 * waves[0] * waves[1]);
  }

  bool is_sound(const Triple& tile) const {
    const bool in_registers = decodes_ || problem_.b.layout == DataLayout::shuffled;
    if (!decodes_ && (tile[0] == 192 ? !promotes_ || in_registers || !copies_ || tile[1] != 128
                                     : tile[0] > 32 && tile[0] % kGroupRows != 0))
      return false;
    if ((in_registers || tile[0] < kGroupRows) && tile[1] != 64 && tile[1] != 128) return false;
    // A tile that crosses a square of scales would need one for each column.
    if (blocks_ && 256 % tile[1] != 0) return false;
    // Block scales that the copy engine cannot bring take registers too.
    const bool is_lean =
        copies_ && !(blocks_ && problem_.k_multiple % (4 * kBlock) != 0) && !(in_registers && promotes_);
    return sums_of(tile, choose_waves(tile)) <= (is_lean ? 128 : 64);
  }

  /// Block scales come four steps at a time.
  std::int64_t step_bytes(const Triple& tile) const {
    const std::int64_t weights = decodes_ ? tile[1] * tile[2] * 17 / 32 : tile[1] * tile[2];
    return tile[0] * tile[2] + weights + (blocks_ && !prefetches_scales(tile) ? 16 * tile[0] + 1024 : 0);
  }

  /// Rounds of tiles, each a little longer than the slowest of the tensor cores, decoding and the cache.
  double cycles(const Triple& tile) const {
    const std::int64_t k = problem_.k.value_or(4096);
    const std::int64_t count = tile_count(tile);
    auto rounds = static_cast<double>(tiles(count, kProcessors));
    // In a long run the chip is at its power limit, and processors that idle leave their share to the others.
    if (rounds > 4) rounds = (rounds + static_cast<double>(count) / kProcessors) / 2;
    const double products = static_cast<double>(tile[0] * tile[1] * k) / kProductsPerCycle;
    const double decoding = decodes_ ? static_cast<double>(tile[1] * k) / kDecodedPerCycle : 0;
    const double fetching = static_cast<double>(step_bytes(tile) * tiles(k, tile[2])) / kCacheBytesPerCycle;
    return rounds * (std::max({products, decoding, fetching}) + (products + decoding) / 20 + fetching / 10 +
                     kTileCycles);
  }

  const GemmProblem& problem_;
  bool decodes_, blocks_, promotes_;
  /// Whether the copy engine can bring the operands.
  bool copies_;
};

}  // namespace

bool has_fp8_products(const GemmProblem& problem) {
  const auto is_taken = [](const Packing& packing) {
    return packing.format == Format::e4m3 || packing.format == Format::e5m2;
  };
  return problem.target == "sm_90a" && problem.accumulate != Accumulate::exact && is_taken(problem.a) &&
         (is_taken(problem.b) || problem.b.layout == DataLayout::sm90_native_fp8);
}

Schedule gemm_schedule_sm_90a_fp8(const GemmProblem& problem) {
  if (problem.schedule.value_or("producer_consumer") != "producer_consumer")
    return gemm_schedule_sm_90a(problem);
  const Planner planner(problem);
  const Triple tile = problem.tile ? *problem.tile : planner.choose_tile();
  return planner.schedule(tile, problem.waves ? *problem.waves : planner.choose_waves(tile));
}

}  // namespace swell::kernels
