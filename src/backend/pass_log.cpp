#include "backend/pass_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "ir/print.h"
#include "ir/walk.h"
#include "support/error.h"
#include "support/interrupts.h"
#include "swell/spelling.h"

namespace swell::backend {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

/// All runs of one pass.
struct Totals {
  std::string name;
  int runs = 0;
  double milliseconds = 0;
  /// After the last.
  std::optional<int> operations;
};

struct Log {
  const PassLogOptions& options;
  const std::function<void(std::string_view)>& write;
  std::vector<Totals> passes;
  /// Spent on counting and printing.
  double own_milliseconds = 0;
};

thread_local Log* current_log = nullptr;

std::string timings(std::vector<Totals> passes, double all) {
  double rest = all;
  for (const Totals& pass : passes) rest -= pass.milliseconds;
  passes.push_back({.name = "(tracing, verifying, the rest)", .milliseconds = rest});
  passes.push_back({.name = "(all)", .milliseconds = all});
  std::string text = fmt::format("{:32}{:>5}{:>10}{:>7}{:>12}\n", "pass", "runs", "ms", "%", "operations");
  for (const Totals& pass : passes) {
    text += fmt::format("{:32}{:>5}{:10.2f}{:7.1f}{}\n", pass.name,
                        pass.runs > 0 ? std::to_string(pass.runs) : "", pass.milliseconds,
                        100 * pass.milliseconds / all,
                        pass.operations ? fmt::format("{:12}", *pass.operations) : "");
  }
  return text;
}

void check_names(const Log& log) {
  std::vector<std::string> names = {"all"};
  for (const Totals& pass : log.passes) {
    if (pass.operations) names.push_back(pass.name);
  }
  for (const std::string& typed : log.options.print_after) {
    if (match_choice(typed, names)) continue;
    fail("no pass named '{}' ran for this kernel and target; the choices are {}{}", typed,
         fmt::format("{}", fmt::join(names, ", ")), suggest_choice(typed, names));
  }
}

}  // namespace

void log_passes(const PassLogOptions& options, const std::function<void(std::string_view)>& write,
                const std::function<void()>& compile) {
  if (options.print_after.empty() && !options.timed) return compile();
  Log log{options, write};
  const auto restore = [outer = std::exchange(current_log, &log)](Log* /*ended*/) { current_log = outer; };
  const std::unique_ptr<Log, decltype(restore)> scope(&log, restore);
  const Clock::time_point start = Clock::now();
  compile();
  if (options.timed) write(timings(log.passes, milliseconds_since(start) - log.own_milliseconds));
  check_names(log);
}

bool is_logging_passes() { return current_log != nullptr; }

void log_pass(std::string_view call, const ir::Function* function, Clock::time_point start) {
  heed_interrupts();
  if (current_log == nullptr) return;
  Log& log = *current_log;
  const double milliseconds = milliseconds_since(start);
  std::string name(call.substr(0, call.find('(')));
  if (const std::size_t scope = name.rfind(':'); scope != std::string::npos) name.erase(0, scope + 1);
  const auto found = std::ranges::find(log.passes, name, &Totals::name);
  Totals& totals = found != log.passes.end() ? *found : log.passes.emplace_back(Totals{.name = name});
  ++totals.runs;
  totals.milliseconds += milliseconds;
  if (function == nullptr) return;
  totals.operations = 0;
  ir::walk(function->body, [&](const ir::Op& /*op*/) { ++*totals.operations; });
  const auto is_meant = [&](const std::string& typed) {
    return match_choice(typed, {name, "all"}).has_value();
  };
  if (std::ranges::any_of(log.options.print_after, is_meant))
    log.write(fmt::format("// after {}, run {}\n{}\n", name, totals.runs, ir::to_string(*function)));
  log.own_milliseconds += milliseconds_since(start) - milliseconds;
}

}  // namespace swell::backend
