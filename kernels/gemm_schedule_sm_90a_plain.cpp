// Operands that the tensor cores read where the copy engine leaves them, with the tokens as the first. A step
// is 128 bytes of each row, so one model serves 16-bit and 8-bit floats.
#include <algorithm>
#include <vector>

#include "gemm_batches.h"

namespace swell::kernels {
namespace {

constexpr std::int64_t kProcessors = kSm90Processors, kSharedBytes = kSm90SharedBytes;
constexpr std::int64_t kGroupWaves = 4, kGroupRows = 64, kStepBytes = 128;
/// The sums that a thread can hold, short ones included.
constexpr std::int64_t kMostSums = 192;

// In clock cycles, fitted to times on an H100. The first three are rates: of a processor's products on 128
// bytes, and of the whole chip's cache and memory in bytes.
constexpr double kSumsPerCycle = 32, kCacheBytesPerCycle = 9900, kMemoryBytesPerCycle = 1690;
constexpr double kPromotionCycles = 70, kTileCycles = 1900, kCyclesPerSum = 0.045,
                 kCyclesPerNarrowSum = 0.062;
// Of two costs that overlap, this much of the smaller still shows. Weights come from memory, and so count
// more.
constexpr double kExposedInStep = 0.28, kExposedOverall = 0.13, kWeightFactor = 1.16, kClusterFactor = 1.02;
// What a second team leaves of an epilogue.
constexpr double kExposedEpilogue = 0.6;

double overlapped(double first, double second, double exposed) {
  return std::max(first, second) + exposed * std::min(first, second);
}

struct Choice {
  std::int64_t tokens = 0, rows = 0;
  int cluster = 1, teams = 1;

  std::int64_t waves() const {
    return tokens == kGroupRows || teams > 1 ? kGroupWaves : (tokens == 3 * kGroupRows ? 3 : 2) * kGroupWaves;
  }
  std::int64_t sums() const { return tokens * rows / (32 * waves()); }
};

class Planner {
 public:
  explicit Planner(const GemmProblem& problem)
      : problem_(problem),
        depth_(problem.cluster && problem.tile ? problem.tile->back() : kStepBytes * 8 / bits_of(problem.a)),
        m_(batch_bucket(problem)),
        n_(problem.n.value_or(4096)),
        blocks_(has_block_scales(problem.a) || has_block_scales(problem.b)),
        promotes_(bits_of(problem.a) == 8 && (blocks_ || problem.accumulate != Accumulate::fast)) {}

  std::optional<Choice> choose() const {
    std::optional<Choice> best;
    for (const std::int64_t tokens : {256, 192, 128, 64}) {
      for (const std::int64_t rows : {256, 224, 192, 176, 160, 128, 112, 96, 80, 64, 48, 32}) {
        for (const Choice& choice :
             {Choice{tokens, rows}, {tokens, rows, 2}, {tokens, rows, 1, 2}, {tokens, rows, 2, 2}}) {
          if (is_sound(choice) && (!best || cycles(choice) < cycles(*best))) best = choice;
        }
      }
    }
    // So few tiles are better off with K split.
    return best && (problem_.split_k || count(*best) > kProcessors / 3) ? best : std::nullopt;
  }

  /// Empty if the output leaves the ring no room.
  std::optional<Schedule> schedule(const Choice& choice) const {
    const Dim M("M"), N("N");
    Schedule schedule = tiled({choice.tokens, choice.rows, depth_}, {choice.waves(), 1, 1});
    split_sum(schedule, problem_, 1);
    form_planned_clusters(schedule, problem_);
    balance_batch(schedule, problem_, choice.tokens, false);
    if (choice.cluster > 1) schedule.cluster(M, choice.cluster);
    if (has_halves(choice)) schedule.divide(choice.tokens > choice.rows ? M : N, 2);
    // The copy engine takes rows of scales that are multiples of 16 bytes.
    if (has_block_scales(problem_.b) && problem_.k_multiple % (4 * kStepBytes) != 0)
      schedule.stage({"b_scale"}, {.into = Memory::registers, .ahead = 2});
    std::int64_t room = kSharedBytes;
    schedule.stage({"c"});
    const bool persists = count(choice) > kProcessors || splits_at_launch(problem_);
    if (persists)
      schedule.persistent().teams(choice.teams).bands(N, std::max<std::int64_t>(1, 2048 / choice.rows));
    // Otherwise the output takes the ring's place.
    if (persists || problem_.split_k > 1) {
      if (output_pieces(choice) == 0) return std::nullopt;
      schedule.cut(N, output_pieces(choice));
      room -= output_bytes(choice) / output_pieces(choice);
    }
    const auto stages =
        std::min(static_cast<int>(room / step_bytes(choice)), problem_.most_stages.value_or(8));
    return stage_operands(
        schedule, problem_, problem_.stages.value_or(stages),
        tiles(m_, choice.tokens) <= (problem_.cluster ? problem_.cluster->front() : choice.cluster));
  }

 private:
  std::int64_t count(const Choice& choice) const { return tiles(m_, choice.tokens) * tiles(n_, choice.rows); }

  /// A short sum lies beside the whole one, so a large tile takes turns with its halves.
  bool has_halves(const Choice& choice) const { return promotes_ && 2 * choice.sums() > kMostSums; }

  std::int64_t step_bytes(const Choice& choice) const {
    return (choice.tokens + choice.rows) * depth_ * bits_of(problem_.a) / 8 +
           (blocks_ ? 4 * choice.tokens + 256 : 0);
  }

  std::int64_t output_bytes(const Choice& choice) const {
    return choice.teams * choice.tokens * choice.rows * byte_size(problem_.c) / (has_halves(choice) ? 2 : 1);
  }

  /// The fewest in which the output leaves the ring its room, or 0.
  int output_pieces(const Choice& choice) const {
    const std::int64_t width = choice.rows / (has_halves(choice) && choice.rows >= choice.tokens ? 2 : 1);
    const std::int64_t room = kSharedBytes - wanted_stages(problem_) * step_bytes(choice);
    for (int pieces = 1; pieces <= width / 16; ++pieces) {
      if (width % (16 * pieces) == 0 && output_bytes(choice) / pieces <= room) return pieces;
    }
    return 0;
  }

  bool is_sound(const Choice& choice) const {
    const auto [tokens, rows, cluster, teams] = choice;
    if (problem_.tile ? *problem_.tile != std::array{tokens, rows, depth_} : tokens > m_) return false;
    // A tile that crosses a square of scales would need one for each column.
    if (blocks_ && 256 % rows != 0) return false;
    if (tokens == 3 * kGroupRows && (!promotes_ || rows != 128)) return false;
    if (tokens == kGroupRows && (m_ > 2 * kGroupRows || rows > 128)) return false;
    if (tiles(m_, tokens) % cluster != 0 || (cluster > 1 && tokens > 128)) return false;
    if (teams > 1 && (tokens != 128 || rows < 128 || promotes_ || count(choice) <= kProcessors)) return false;
    // Scales by row or column take registers too.
    const bool is_lean =
        !promotes_ && problem_.a.scaling != Scaling::row && problem_.b.scaling != Scaling::row;
    if (choice.sums() > (!is_lean ? 128 : teams > 1 ? kMostSums : count(choice) > kProcessors ? 160 : 176))
      return false;
    if (problem_.stages && *problem_.stages * step_bytes(choice) > kSharedBytes) return false;
    return count(choice) <= kProcessors || output_pieces(choice) > 0;
  }

  double cycles(const Choice& choice) const {
    const auto tokens = static_cast<double>(choice.tokens), rows = static_cast<double>(choice.rows);
    const auto steps = static_cast<double>(tiles(problem_.k.value_or(4096), depth_));
    const auto rounds = static_cast<double>(tiles(count(choice), kProcessors));
    // Each half is promoted by itself, and a group of waves on its own has nothing to fill its promotions
    // with.
    const double promotions =
        (has_halves(choice) ? 2 : 1) * kPromotionCycles + (choice.tokens == kGroupRows ? rows : 0);
    const double products = tokens * rows / kSumsPerCycle + (promotes_ ? promotions : 0);
    const double fetching = (tokens + kWeightFactor * rows / choice.cluster) * kStepBytes *
                            static_cast<double>(std::min(count(choice), kProcessors)) / kCacheBytesPerCycle;
    const double step =
        overlapped(products, fetching, kExposedInStep) * (choice.cluster > 1 ? kClusterFactor : 1);
    const double epilogue =
        kTileCycles + tokens * rows * (choice.rows % 32 == 0 ? kCyclesPerSum : kCyclesPerNarrowSum);
    const double work =
        rounds * steps * step + epilogue * (choice.teams > 1 ? 1 + (rounds - 1) * kExposedEpilogue : rounds);
    return overlapped(work, static_cast<double>(n_) * steps * kStepBytes / kMemoryBytesPerCycle,
                      kExposedOverall);
  }

  const GemmProblem& problem_;
  std::int64_t depth_, m_, n_;
  bool blocks_, promotes_;
};

bool is_plain(const GemmProblem& problem) {
  const bool is_wide = bits_of(problem.a) == 16 && problem.a.format == problem.b.format;
  const bool is_narrow = has_fp8_products(problem) && bits_of(problem.b) == 8;
  return (is_wide || is_narrow) && problem.b.layout != DataLayout::shuffled && problem.regular_operands &&
         problem.k_multiple * bits_of(problem.a) % 128 == 0 &&
         (!has_block_scales(problem.a) || problem.scales_by_block) &&
         problem.b.scaling != Scaling::row_block128;
}

}  // namespace

std::optional<Schedule> gemm_schedule_sm_90a_plain(const GemmProblem& problem) {
  if (!is_plain(problem) || problem.schedule.value_or("producer_consumer") != "producer_consumer")
    return std::nullopt;
  const Planner planner(problem);
  if (problem.cluster && problem.tile) {
    // One group of waves on a tall tile has a second team beside it.
    const int teams = problem.tile->at(0) > kGroupRows && problem.waves->front() == kGroupWaves ? 2 : 1;
    const Choice planned = {problem.tile->at(0), problem.tile->at(1), 1, teams};
    if (problem.waves != std::array<std::int64_t, 3>{planned.waves(), 1, 1} ||
        problem.reduce == Reduction::cluster)
      return std::nullopt;
    return planner.schedule(planned);
  }
  if (problem.waves || problem.reduce || problem.split_k > 1) return std::nullopt;
  const std::optional<Choice> choice = planner.choose();
  return choice ? planner.schedule(*choice) : std::nullopt;
}

}  // namespace swell::kernels
