// Tuning a user's schedule. A choice replaces some of its numbers, as "tile.M=128 waves.N=8 ahead=4
// split.K=2".
#include "swell/tune.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "ir/print.h"
#include "ir/walk.h"
#include "lang/directives.h"
#include "lang/kernel.h"
#include "runtime/disk_cache.h"
#include "runtime/views.h"
#include "support/error.h"
#include "support/text.h"

namespace swell {
namespace {

using Numbers = std::map<std::string, int>;

// Each round moves up to two numbers a step from the best so far.
constexpr int kMostRounds = 4;

Numbers parse(const std::string& choice) {
  Numbers numbers;
  for (const std::string& item : choice.empty() ? std::vector<std::string>() : split(choice, ' ')) {
    const std::size_t equals = std::min(item.rfind('='), item.size() - 1);
    const char* const last = item.data() + item.size();
    const auto [end, error] =
        std::from_chars(item.data() + equals + 1, last, numbers[item.substr(0, equals)]);
    if (error != std::errc() || end != last)
      fail("the tuned choice '{}' is not KEY=NUMBER; tune again", item);
  }
  return numbers;
}

std::string text_of(const Numbers& numbers) {
  std::string text;
  for (const auto& [key, number] : numbers)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", key, number);
  return text;
}

/// The staged names whose depth may change: those that run ahead, in rings of the usual size.
std::map<std::string, Staging> pipelined(const lang::Directives& directives) {
  std::map<std::string, Staging> found;
  for (const auto& [name, stage] : directives.stages) {
    if (stage.value.ahead > 0 && stage.value.into == Memory::shared && stage.value.slots == 0)
      found[name] = stage.value;
  }
  return found;
}

Schedule with_choice(const Schedule& base, const std::string& choice) {
  const lang::Directives& directives = lang::directives_of(base);
  Schedule schedule = base;
  for (const auto& [key, number] : parse(choice)) {
    const auto dim = [&name = key] { return Dim(name.substr(name.find('.') + 1)); };
    if (key.starts_with("tile.")) {
      schedule.tile({{dim(), number}});
    } else if (key.starts_with("waves.")) {
      schedule.waves({{dim(), number}});
    } else if (key.starts_with("split.")) {
      schedule.split(dim(), number, directives.reduction);
    } else if (key == "ahead") {
      for (const auto& [name, staging] : pipelined(directives))
        schedule.stage({name}, {staging.into, number, staging.by});
    } else {
      fail("the tuned choice '{}' names no number of a schedule; tune again", key);
    }
  }
  return schedule;
}

Numbers numbers_of(const ir::Function& kernel, const lang::Directives& directives) {
  Numbers numbers;
  // A tile of 1 is a batch or a head, which a kernel may rely on.
  for (const auto& [dim, tile] : directives.tile) {
    if (tile.value > 1) numbers["tile." + dim] = static_cast<int>(tile.value);
  }
  for (const auto& [dim, waves] : directives.waves) numbers["waves." + dim] = static_cast<int>(waves.value);
  for (const auto& [name, staging] : pipelined(directives)) numbers["ahead"] = staging.ahead;
  ir::walk(kernel.body, [&](const ir::Op& op) {
    if (op.code != ir::Opcode::loop || op.get<ir::Loop>().dim < 0 || op.results.empty()) return;
    const std::string& dim = kernel.dimensions[op.get<ir::Loop>().dim].name;
    if (directives.split.empty() || directives.split.contains(dim))
      numbers["split." + dim] = static_cast<int>(lang::number_for(directives.split, dim, 1));
  });
  return numbers;
}

std::vector<std::string> steps_from(const Numbers& base, const std::string& best) {
  const Numbers chosen = parse(best);
  std::vector<std::pair<std::string, int>> moves;
  for (const auto& [key, given] : base) {
    const int now = chosen.contains(key) ? chosen.at(key) : given;
    for (const int number :
         key == "ahead" ? std::vector{now - 1, now + 1, now + 3} : std::vector{now / 2, now * 2}) {
      if (number > 0) moves.emplace_back(key, number);
    }
  }
  std::vector<std::string> choices;
  for (auto first = moves.begin(); first != moves.end(); ++first) {
    for (auto second = first; second != moves.end(); ++second) {
      Numbers next = chosen;
      for (const auto& [key, number] : {*first, *second}) next[key] = number;
      std::erase_if(next, [&](const auto& entry) { return base.at(entry.first) == entry.second; });
      choices.push_back(text_of(next));
    }
  }
  return choices;
}

std::string key_of(const Device& device, const ir::Function& kernel, const Schedule& schedule,
                   const Arguments& arguments, const JitOptions& jit) {
  const std::string code = runtime::digest(ir::to_string(kernel) + to_string(schedule));
  std::string key = fmt::format("{} {} {}", kernel.name, code.substr(0, 16), device.target());
  const runtime::Matched given = runtime::match_arguments(kernel, arguments);
  for (std::size_t dim = 0; dim < given.sizes.size(); ++dim) {
    if (given.sizes[dim] >= 0) key += fmt::format(" {}={}", kernel.dimensions[dim].name, given.sizes[dim]);
  }
  for (const auto& [dim, size] : jit.shape) key += fmt::format(" {}={}", dim.name(), size);
  return key;
}

}  // namespace

Tuned tune(const Device& device, const Kernel& kernel, const Schedule& schedule, const Arguments& arguments,
           const TuneOptions& options, const JitOptions& jit) {
  const ir::Function& function = lang::function_of(kernel);
  const std::string key = key_of(device, function, schedule, arguments, jit);
  if (options.file.empty() || std::filesystem::exists(options.file)) {
    const auto known = read_tunings(options.file);
    if (known.contains(key)) return {with_choice(schedule, known.at(key))};
  }
  const Numbers base = numbers_of(function, lang::directives_of(schedule));
  std::string last;
  const auto neighbours = [&](const std::string& best, int round) {
    const bool has_moved = std::exchange(last, best) != best || round == 0;
    return has_moved && round < kMostRounds ? steps_from(base, best) : std::vector<std::string>();
  };
  const auto compile_choice = [&](const std::string& choice, const Arguments& tensors) {
    return JitKernel(kernel, with_choice(schedule, choice), jit).variant(device.target(), tensors);
  };
  std::vector<TuningTrial> trials = search_choices(device, arguments, neighbours, compile_choice, options);
  store_tuning(options.file, key, trials.front().choice);
  return {with_choice(schedule, trials.front().choice), std::move(trials)};
}

}  // namespace swell
