#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "library.h"
#include "support/error.h"

namespace swell::cli {
namespace {

constexpr std::size_t kShownTrials = 8;

/// On a terminal each count takes the place of the one before. Elsewhere a stage gets one line, at its end.
void show_progress(std::string_view stage, int done, int total) {
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  if (is_terminal || done == total)
    fmt::print(stderr, "{}swell: {} {} of {}{}", is_terminal ? "\r" : "", stage, done, total,
               done == total ? "\n" : "");
}

std::string json_text(const std::vector<TuningTrial>& trials, const std::string& file) {
  nlohmann::ordered_json json = {{"file", file}, {"choice", trials.front().choice}};
  for (const TuningTrial& trial : trials) {
    nlohmann::ordered_json& entry =
        json["trials"].emplace_back(nlohmann::ordered_json{{"choice", trial.choice}});
    if (trial.microseconds) {
      entry["microseconds"] = *trial.microseconds;
    } else {
      entry["rejection"] = trial.rejection;
    }
  }
  return json.dump(2) + "\n";
}

std::string table_text(const std::vector<TuningTrial>& trials, const std::string& file) {
  std::string text;
  std::size_t timed = 0;
  for (const TuningTrial& trial : trials) {
    if (trial.microseconds && (timed++ < kShownTrials || trial.choice.empty()))
      text += fmt::format("{:>10.1f} us  {}\n", *trial.microseconds,
                          trial.choice.empty() ? "(untuned)" : trial.choice);
  }
  return text +
         fmt::format("timed {} of {} candidates, and kept the first in {}\n", timed, trials.size(), file);
}

}  // namespace

void tune_command(const KernelOptions& options) {
  const LibraryKernel& kernel = find_kernel(options);
  if (!kernel.tune) {
    fail(
        "{} has no space of schedules to search; `swell list` names the settings that change its schedule, "
        "and "
        "`swell bench` times them",
        kernel.name);
  }
  const Request request = read_request(kernel, options, true);
  for (const auto& [dim, size] : request.shape) {
    if (size == 0) fail("{} is 0, which leaves nothing to time; give positive sizes", dim.name());
  }
  const std::vector<TuningTrial> trials =
      kernel.tune(open_device(options), request, {.file = options.output, .progress = show_progress});
  print((options.json ? json_text : table_text)(
      trials, options.output.empty() ? default_tuning_file() : options.output));
}

}  // namespace swell::cli
