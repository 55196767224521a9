#include "gemm_tuning.h"

#include <algorithm>
#include <sstream>

#include "refuse.h"

namespace swell::kernels {
namespace {

using Choices = std::vector<std::string>;

std::string describe(const Packing& packing) {
  return fmt::format("{}/{}/{}/{}", to_string(packing.format), to_string(packing.layout),
                     to_string(packing.scale_layout), to_string(packing.scaling));
}

/// The splits that would give idle processors work.
Choices splits_for(const GemmProblem& problem, std::int64_t count) {
  const std::int64_t processors = problem.target == "sm_90a" ? kSm90Processors : 256,
                     room = processors / std::max<std::int64_t>(1, count);
  Choices splits = {"split_k=1"};
  if (problem.target == "cpu") return splits;
  if (count < 4 * processors) splits.emplace_back("reduce=stream");
  if (count > processors && count < 4 * processors && count % processors <= processors / 2)
    splits.emplace_back("reduce=fill");
  for (const std::int64_t parts : {room / 2, room}) {
    if (parts > 1) splits.push_back(fmt::format("split_k={}", std::min<std::int64_t>(parts, 16)));
  }
  return splits;
}

Choices tiles_for(const GemmProblem& problem) {
  constexpr std::int64_t kLeastStepBits = 6 << 13, kMostStepBits = 64 << 13, kMostSums = 1 << 16;
  const std::int64_t m = batch_bucket(problem), n = problem.n.value_or(0), k = problem.k.value_or(0);
  Choices choices;
  for (const std::int64_t tokens : {8, 16, 32, 64, 96, 128, 160, 192, 224, 256}) {
    // Neither much taller than the batch, nor so short that the weights are read many times.
    if (tokens > std::max<std::int64_t>(m, 32) || tokens * 8 < std::min<std::int64_t>(m, 512)) continue;
    for (const std::int64_t rows : {64, 96, 128, 160, 192, 256}) {
      for (const std::int64_t depth : {64, 128, 256, 512}) {
        const std::int64_t bits = depth * (tokens * bits_of(problem.a) + rows * bits_of(problem.b));
        if (bits < kLeastStepBits || bits > kMostStepBits || tokens * rows > kMostSums ||
            (depth > k && depth > 64))
          continue;
        for (const std::string& split : splits_for(problem, tiles(m, tokens) * tiles(n, rows)))
          choices.push_back(fmt::format("tile={}x{}x{} {}", tokens, rows, depth, split));
      }
    }
  }
  return choices;
}

Choices variations_for(const std::string& target) {
  if (target == "cpu") return {};
  if (target != "sm_90a")
    return {"schedule=double_buffer",
            "schedule=ping_pong",
            "schedule=asymmetric",
            "schedule=four_wave",
            "stages=3",
            "waves=1x4",
            "waves=2x4",
            "instruction=32x32"};
  return {"stages=3",     "stages=4",    "stages=5",           "stages=6",      "stages=8",
          "waves=1x4x1",  "waves=1x4x2", "waves=1x4x4",        "waves=1x8x1",   "waves=1x8x2",
          "waves=1x12x1", "waves=8x1",   "schedule=ping_pong", "reduce=cluster"};
}

}  // namespace

std::string tuning_key(const GemmProblem& problem) {
  constexpr std::array<const char*, 3> kModes = {"precise", "fast", "exact"};
  return fmt::format("gemm {} a={} b={} c={} accumulate={} M={} N={} K={}", problem.target,
                     describe(problem.a), describe(problem.b), to_string(problem.c),
                     kModes.at(static_cast<std::size_t>(problem.accumulate)), batch_bucket(problem),
                     problem.n.value_or(0), problem.k.value_or(0));
}

bool is_tunable(const GemmSettings& settings) { return !has_choices(settings) && !settings.batch_invariant; }

GemmSettings with_choice(GemmSettings settings, const std::string& choice) {
  Choices assignments;
  std::istringstream words(choice);
  for (std::string word; words >> word;) assignments.push_back(word);
  // Only what changes nothing but the order of sums is taken.
  const GemmSettings chosen = parse_gemm_settings(assignments);
  if (chosen.reduce == Reduction::atomic) refuse("reduce=atomic would round each part");
  copy_choices(chosen, settings);
  return settings;
}

GemmSettings tuned_settings(const GemmSettings& settings, const GemmProblem& problem) {
  if (settings.tuning == "none") return settings;
  const auto choices = read_tunings(settings.tuning);
  // Tuning is done on dense, aligned matrices, and others may not fit its tiles.
  if (!is_tunable(settings) || !problem.m || !problem.n || !problem.k || !problem.regular_operands)
    return settings;
  const auto found = choices.find(tuning_key(problem));
  if (found == choices.end()) return settings;
  try {
    return with_choice(settings, found->second);
  } catch (const Error& error) {
    refuse("the tuning file {} has a bad choice for '{}': {}; tune again, or set tuning=none",
           settings.tuning.empty() ? default_tuning_file() : settings.tuning, found->first,
           std::string(error.what()));
  }
}

std::vector<std::string> tuning_choices(const GemmProblem& problem, const std::string& best, int round) {
  if (round == 0) return tiles_for(problem);
  Choices choices = round <= 2 ? variations_for(problem.target) : Choices();
  std::erase_if(choices, [&](const std::string& variation) {
    return best.find(variation.substr(0, variation.find('='))) != std::string::npos;
  });
  for (std::string& variation : choices) variation.insert(0, best.empty() ? "" : best + " ");
  return choices;
}

}  // namespace swell::kernels
