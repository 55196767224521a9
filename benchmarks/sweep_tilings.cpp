#include "sweep_tilings.h"

#include <algorithm>

#include "gemm_fit_sm_90a.h"

namespace swell::sweep {
namespace {

using kernels::Products;
using kernels::Tiling;

constexpr double kLeastStepBytes = 6000, kMostStepBytes = 58000;

bool decodes(Products products) {
  return products == Products::decoded || products == Products::narrow_decoded;
}

/// The weights are the tensor cores' first operand.
void add_turned(Products products, std::int64_t depth, std::vector<Tiling>& tilings) {
  for (std::int64_t tokens = 8; tokens <= 256; tokens += tokens < 48 ? 8 : 16) {
    for (const std::int64_t rows : {64, 128, 192, 256}) {
      const std::array tile = {tokens, rows, depth};
      if (rows < 256 || tokens <= 64) tilings.push_back({tile, {1, rows / 16, 1}, {1, 1}});
      if (rows % 128 == 0 && tokens >= 32) tilings.push_back({tile, {1, rows / 32, 1}, {1, 1}});
      // Narrower tiles and decoded weights gain nothing by sharing the tokens.
      if (rows == 128 && tokens >= 96 && !decodes(products)) tilings.push_back({tile, {1, 8, 1}, {1, 2}});
      const bool can_split = products < Products::scales_by_block && depth >= 128;
      if (can_split && rows <= 128 && tokens <= (rows == 64 ? 128 : 32))
        tilings.push_back({tile, {1, rows / 16, 2}, {1, 1}});
    }
  }
}

/// The tokens are.
void add_plain(Products products, std::int64_t depth, std::vector<Tiling>& tilings) {
  const bool promotes = products != Products::wide && products != Products::narrow;
  for (const std::int64_t tokens : {64, 128, 192, 256}) {
    for (std::int64_t rows = 32; rows <= 256; rows += 16) {
      const std::array tile = {tokens, rows, depth};
      const std::int64_t waves = tokens == 256 ? 8 : tokens / 16;
      tilings.push_back({tile, {waves, 1, 1}, {1, 1}});
      if (rows >= 64) tilings.push_back({tile, {waves, 1, 1}, {2, 1}});
      if (rows >= 128 && tokens >= 128) tilings.push_back({tile, {waves, 1, 1}, {1, 2}});
      if (promotes && tokens == 64 && rows % 32 == 0) tilings.push_back({tile, {4, 2, 1}, {1, 1}});
      if (promotes || tokens != 128 || rows < 128) continue;
      // Two teams.
      for (const int cluster : {1, 2}) tilings.push_back({tile, {4, 1, 1}, {cluster, 1}});
    }
  }
}

std::int64_t most_sums(Products products, const Tiling& tiling) {
  const std::int64_t waves = tiling.waves[0] * tiling.waves[1] * tiling.waves[2];
  const bool is_lean = products == Products::wide || products == Products::narrow;
  if (waves > 12) return 32;
  if (waves > 8) return is_lean || decodes(products) ? 96 : 80;
  return is_lean && tiling.waves[0] > 1 ? (waves == 4 ? 192 : 176) : 128;
}

}  // namespace

std::vector<Tiling> all_tilings(Products products) {
  const kernels::GemmProblem problem = Case{products}.problem();
  std::vector<Tiling> tilings;
  for (const std::int64_t depth : {64, 128, 256, 512}) {
    const std::int64_t row_bytes = kernels::bytes_of(problem.a, 1, depth);
    if (products >= Products::scales_by_block ? depth != 128 : row_bytes < 128 && !decodes(products))
      continue;
    add_turned(products, depth, tilings);
    if (!decodes(products) && row_bytes <= 256) add_plain(products, depth, tilings);
  }
  std::erase_if(tilings, [&](const Tiling& tiling) {
    const double bytes = kernels::step_bytes_of(problem, tiling);
    return bytes < kLeastStepBytes || bytes > kMostStepBytes ||
           tiling.sums_per_thread() > most_sums(products, tiling) ||
           kernels::room_for_steps(problem, {&tiling}) < kernels::kRingDepths.front();
  });
  for (Tiling& tiling : tilings) add_traits(products, tiling);
  return tilings;
}

bool add_traits(Products products, Tiling& tiling) {
  for (const Tiling& fitted : kernels::fitted_tilings(products)) {
    if (fitted.tile != tiling.tile || fitted.waves != tiling.waves || fitted.cluster != tiling.cluster)
      continue;
    tiling.traits = fitted.traits;
    return true;
  }
  return false;
}

}  // namespace swell::sweep
