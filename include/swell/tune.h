#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "swell/compile.h"

// Finding the fastest schedule by trying many, and keeping the winners in a file.

namespace swell {

struct TuneOptions {
  /// Where winners are kept. By default, `default_tuning_file()`.
  std::string file;
  /// How many candidates of a round the cost model lets through to be timed.
  int most_timed = 24;
  /// Told of each step: "compiling", "loading", "checking" or "timing", and how many of how many are done.
  /// Calls come one at a time, from any thread.
  std::function<void(std::string_view stage, int done, int total)> progress;
};

/// What became of one candidate.
struct TuningTrial {
  /// Its difference from the untuned schedule, as settings with spaces between them. Empty for that one.
  std::string choice;
  /// If it was not timed, `rejection` says why.
  std::optional<double> microseconds;
  std::string rejection;
};

/// SWELL_TUNING_FILE, or else tuning.json in the cache's folder.
std::string default_tuning_file();

/// The choices in a tuning file, by what they are for. Only the default file, named by "", may be missing.
std::map<std::string, std::string> read_tunings(const std::string& file = {});

/// Adds or replaces one entry. The file stays whole, also when several processes do so at once.
void store_tuning(const std::string& file, const std::string& key, const std::string& choice);

/// The choices worth trying next to one, in a round from 0 on. An empty list ends the search.
using Neighbours = std::function<std::vector<std::string>(const std::string& best, int round)>;

/// Searches from the empty choice, on dense copies of tensors in the host's memory. Each round compiles its
/// candidates on all cores, drops those that the cost model thinks slow or whose results are not the untuned
/// ones within rounding, and times the rest in turns with the best so far. Gives all trials, the winner
/// first.
std::vector<TuningTrial> search_choices(
    const Device& device, const Arguments& arguments, const Neighbours& neighbours,
    const std::function<CompiledKernel(const std::string& choice, const Arguments&)>& compile,
    const TuneOptions& options = {});

struct Tuned {
  Schedule schedule;
  /// Empty if the file already had the answer.
  std::vector<TuningTrial> trials;
};

/// `schedule` with the tile, waves, depth of staging and split that are fastest for tensors like these. A
/// kernel whose results depend on its tile keeps those of `schedule`.
Tuned tune(const Device& device, const Kernel& kernel, const Schedule& schedule, const Arguments& arguments,
           const TuneOptions& options = {}, const JitOptions& jit = {});

}  // namespace swell
