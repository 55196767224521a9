// Times gemm's plans on random shapes, for fit_gemm.py. docs/tuning.md has the steps.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>

#include "gemm_rounds_sm_90a.h"
#include "gemm_time_sm_90a.h"
#include "support/error.h"
#include "sweep_draw.h"
#include "sweep_tilings.h"
#include "sweep_timing.h"

namespace {

using namespace swell;

void run(int seconds, unsigned seed, const std::string& lock_file, sweep::Sizes sizes) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  const Device device = Device::open("cuda");
  std::mt19937 dice(seed);
  while (std::chrono::steady_clock::now() < end)
    sweep::time_trials(device, sweep::draw_trials(dice, sizes), lock_file);
}

/// Times the lines' trials once more, which tells a bad estimate from a noisy time.
void again(const std::string& lock_file) {
  const Device device = Device::open("cuda");
  std::vector<std::vector<sweep::Trial>> shapes;
  for (std::string line; std::getline(std::cin, line);) {
    const sweep::Trial trial = sweep::parse_trial(line);
    if (shapes.empty() || shapes.back().front().what != trial.what) shapes.emplace_back();
    shapes.back().push_back(trial);
  }
  for (const std::vector<sweep::Trial>& trials : shapes) sweep::time_trials(device, {trials}, lock_file);
}

/// Adds to each plan's line its rough time and its features.
void describe() {
  for (std::string line; std::getline(std::cin, line);) {
    const sweep::Trial trial = sweep::parse_trial(line);
    if (trial.is_default()) continue;
    const sweep::Case& what = trial.what;
    const kernels::GemmProblem problem = what.problem();
    fmt::print("{} {:.1f} {:.5g}\n", line, rounds_of(problem, what.products, trial.plan(), what.m).total_ns,
               fmt::join(features_of(problem, what.products, trial.plan(), what.m), " "));
  }
}

/// Adds gemm's estimate in microseconds to the line of each plan that gemm chooses among.
void estimate() {
  for (std::string line; std::getline(std::cin, line);) {
    sweep::Trial trial = sweep::parse_trial(line);
    const sweep::Case& what = trial.what;
    if (!sweep::add_traits(what.products, trial.tiling)) continue;
    const kernels::RingTimes times =
        estimate_ns(what.problem(), what.products, std::array{trial.plan()}, what.m).front();
    const auto ring =
        std::ranges::find(kernels::kRingDepths, trial.most_stages) - kernels::kRingDepths.begin();
    fmt::print("{} {:.2f}\n", line, times.at(ring) / 1000);
  }
}

}  // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  const std::map<std::string, sweep::Sizes> sizes = {
      {"small", sweep::Sizes::small}, {"usual", sweep::Sizes::usual}, {"large", sweep::Sizes::large}};
  if (arguments.size() == 4 && sizes.contains(arguments[0])) {
    run(std::stoi(arguments[1]), std::stoul(arguments[2]), arguments[3], sizes.at(arguments[0]));
  } else if (arguments.size() == 2 && arguments[0] == "again") {
    again(arguments[1]);
  } else if (arguments == std::vector<std::string>{"describe"}) {
    describe();
  } else if (arguments == std::vector<std::string>{"estimate"}) {
    estimate();
  } else {
    fail(
        "usage: sweep small|usual|large SECONDS SEED LOCK_FILE, sweep again LOCK_FILE < TIMES, sweep "
        "describe < "
        "TIMES, or sweep estimate < TIMES");
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
