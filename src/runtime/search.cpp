// The rounds of a search for the fastest choice.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <mutex>
#include <set>

#include "formats/views.h"
#include "runtime/cost_model.h"
#include "runtime/executor.h"
#include "runtime/race.h"
#include "runtime/timer.h"
#include "support/error.h"
#include "support/threads.h"
#include "swell/tune.h"

namespace swell {
namespace {

using Compile = std::function<CompiledKernel(const std::string& choice, const Arguments&)>;

// Orders of sums differ by a few steps of bf16, of the element itself or of a usual one.
constexpr double kTolerance = 0x1p-6;
constexpr int kMostInputSets = 48;

struct Candidate {
  TuningTrial trial;
  std::optional<CompiledKernel> kernel;
  double cycles = 0;

  void reject(std::string reason) {
    trial.rejection = std::move(reason);
    kernel.reset();
  }
};

/// Whether `result` is `expected`, or for floats within rounding of it.
bool agrees(const Array& result, const Array& expected) {
  if (result == expected || !is_float(expected.type())) return result == expected;
  const std::vector<double> got = result.to_doubles(), want = expected.to_doubles();
  double squares = 0;
  for (const double number : want) squares += std::isfinite(number) ? number * number : 0;
  const double usual = std::sqrt(squares / static_cast<double>(want.size()));
  return std::ranges::equal(got, want, [&](double x, double y) {
    return std::isfinite(y) ? std::abs(x - y) <= kTolerance * (std::abs(y) + usual)
                            : x == y || (std::isnan(x) && std::isnan(y));
  });
}

class Search {
 public:
  Search(const Device& device, const Arguments& arguments, const Compile& compile, const TuneOptions& options)
      : device_(device), host_(arguments), compile_(compile), options_(options) {
    std::int64_t bytes = 0;
    for (const auto& [name, tensor] : arguments) {
      sets_[0].emplace(name, tensors_.emplace(name, device.upload(tensor))->second.view());
      for (const ArrayView& part : tensor.parts) bytes += dense_byte_size(part.type, part.shape);
    }
    const CompiledKernel untuned = compile("", sets_[0]);
    best_.kernel = untuned_.kernel = untuned;
    for (const ir::Buffer& buffer : runtime::Access::program_of(untuned).tile.buffers) {
      if (buffer.written) outputs_.push_back(buffer.name);
    }
    expected_ = results_of(untuned);
    sets_.resize(std::min(kMostInputSets, runtime::input_set_count(device, bytes)), sets_[0]);
    for (Arguments& set : std::span(sets_).subspan(1)) {
      for (auto& [name, view] : set)
        view = tensors_.emplace(name, device.upload(arguments.at(name)))->second.view();
    }
  }

  const std::string& best() const { return best_.trial.choice; }

  void try_round(const std::vector<std::string>& choices) {
    std::vector<Candidate> candidates;
    for (const std::string& choice : choices) {
      if (tried_.insert(choice).second) candidates.push_back({{choice}});
    }
    for_each("compiling", candidates, [&](Candidate& candidate) {
      const CompiledKernel& kernel = candidate.kernel.emplace(compile_(candidate.trial.choice, sets_[0]));
      const runtime::Program& program = runtime::Access::program_of(kernel);
      candidate.cycles = runtime::estimate_cycles(program, runtime::bind(program.function(), sets_[0]));
    });
    prune(candidates);
    if (const runtime::Executor& executor = runtime::Access::executor_of(device_); !executor.is_host)
      for_each("loading", candidates, [&](Candidate& candidate) {
        if (candidate.kernel) executor.load(runtime::Access::program_of(*candidate.kernel));
      });
    int done = 0;
    for (Candidate& candidate : candidates) {
      if (candidate.kernel && !std::ranges::equal(results_of(*candidate.kernel), expected_, agrees))
        candidate.reject("its results differ from the untuned ones");
      report("checking", ++done, candidates.size());
    }
    time(candidates);
  }

  std::vector<TuningTrial> finish() {
    if (!best().empty()) trials_.push_back(untuned_.trial);
    std::ranges::stable_sort(trials_, {},
                             [](const TuningTrial& trial) { return trial.microseconds.value_or(HUGE_VAL); });
    trials_.insert(trials_.begin(), best_.trial);
    return std::move(trials_);
  }

 private:
  void report(std::string_view stage, int done, std::size_t total) const {
    if (options_.progress) options_.progress(stage, done, static_cast<int>(total));
  }

  /// A schedule that is refused is only out of the running. A fault is not.
  void for_each(std::string_view stage, std::vector<Candidate>& candidates,
                const std::function<void(Candidate&)>& work) const {
    std::mutex mutex;
    int done = 0;
    parallel_for(std::ssize(candidates), [&](std::int64_t i) {
      try {
        work(candidates[i]);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::bad_input) throw;
        candidates[i].reject(error.what());
      }
      const std::scoped_lock lock(mutex);
      report(stage, ++done, candidates.size());
    });
  }

  void prune(std::vector<Candidate>& candidates) {
    std::ranges::stable_sort(candidates, {}, &Candidate::cycles);
    schedules_.insert(runtime::Access::program_of(*best_.kernel).schedule);
    int kept = 0;
    for (Candidate& candidate : candidates) {
      if (!candidate.kernel) continue;
      if (kept == options_.most_timed) {
        candidate.reject("the cost model expects it to be slow");
      } else if (schedules_.insert(runtime::Access::program_of(*candidate.kernel).schedule).second) {
        ++kept;
      } else {
        candidate.reject("another choice gives the same schedule");
      }
    }
  }

  std::vector<Array> results_of(const CompiledKernel& kernel) const {
    for (const std::string& name : outputs_) first_of(name).upload(host_.at(name));
    kernel.launch(device_, sets_[0]);
    std::vector<Array> results;
    results.reserve(outputs_.size());
    for (const std::string& name : outputs_) results.push_back(first_of(name).download());
    return results;
  }

  const DeviceTensor& first_of(const std::string& name) const { return tensors_.lower_bound(name)->second; }

  void time(std::vector<Candidate>& candidates) {
    // Clocks drift, so the gain that is reported in the end comes from one final.
    const std::size_t seeded = best().empty() ? 1 : 2;
    if (seeded > 1) candidates.insert(candidates.begin(), untuned_);
    candidates.insert(candidates.begin(), best_);
    std::vector<runtime::Contender> contenders;
    std::vector<Candidate*> timed;
    for (Candidate& candidate : candidates) {
      if (!candidate.kernel) continue;
      timed.push_back(&candidate);
      runtime::Contender& calls = contenders.emplace_back();
      for (const Arguments& set : sets_)
        calls.emplace_back(
            [this, kernel = *candidate.kernel, &set](Stream stream) { kernel.launch(device_, set, stream); });
    }
    report("timing", 0, timed.size());
    const auto [times, first] =
        runtime::race(timed.size(), seeded, [&](const std::vector<std::size_t>& numbers, int rounds) {
          std::vector<runtime::Contender> heat(numbers.size());
          std::ranges::transform(numbers, heat.begin(), [&](std::size_t i) { return contenders[i]; });
          return runtime::time_microseconds(device_, heat, rounds);
        });
    report("timing", static_cast<int>(timed.size()), timed.size());
    for (std::size_t i = 0; i < timed.size(); ++i) timed[i]->trial.microseconds = times[i];
    const Candidate* winner = timed[first];
    best_ = *winner;
    for (const Candidate& candidate : candidates) {
      if (candidate.trial.choice.empty()) {
        untuned_ = candidate;
      } else if (&candidate != winner) {
        trials_.push_back(candidate.trial);
      }
    }
  }

  const Device& device_;
  const Arguments& host_;
  const Compile& compile_;
  const TuneOptions& options_;
  std::multimap<std::string, DeviceTensor> tensors_;
  /// Enough copies of the tensors that a call finds none in the cache.
  std::vector<Arguments> sets_{1};
  std::vector<std::string> outputs_;
  std::vector<Array> expected_;
  Candidate best_, untuned_;
  std::vector<TuningTrial> trials_;
  std::set<std::string> tried_ = {""}, schedules_;
};

}  // namespace

std::vector<TuningTrial> search_choices(const Device& device, const Arguments& arguments,
                                        const Neighbours& neighbours, const Compile& compile,
                                        const TuneOptions& options) {
  if (device.name().starts_with("sim:"))
    fail("the simulator {} does not model time; use a GPU or cpu", device.name());
  if (options.most_timed < 1)
    fail("at most {} candidates are to be timed; allow at least 1", options.most_timed);
  // A file that could not be added to is refused before the work, not after it.
  if (options.file.empty() || std::filesystem::exists(options.file)) read_tunings(options.file);
  Search search(device, arguments, compile, options);
  for (int round = 0;; ++round) {
    const std::vector<std::string> choices = neighbours(search.best(), round);
    if (round > 0 && choices.empty()) return search.finish();
    search.try_round(choices);
  }
}

}  // namespace swell
