#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "ir/function.h"

namespace swell::backend {

/// What to tell of the passes.
struct PassLogOptions {
  /// Names of passes, or "all".
  std::vector<std::string> print_after;
  bool timed = false;
};

/// Calls `compile`, and gives `write` the IR as each chosen pass ends, and at last the timings. Meanwhile
/// this thread's compiles go past the cache. A name that no pass had is an error.
void log_passes(const PassLogOptions& options, const std::function<void(std::string_view)>& write,
                const std::function<void()>& compile);

/// Whether this thread is inside `log_passes`.
bool is_logging_passes();

/// Logs what began at `start`. Its name is `call` up to any parenthesis. A step that gives no IR has no
/// function.
void log_pass(std::string_view call, const ir::Function* function,
              std::chrono::steady_clock::time_point start);

/// Gives what `run` does, and logs it.
template <class Run>
auto logged(std::string_view call, const ir::Function* function, const Run& run) {
  const auto start = std::chrono::steady_clock::now();
  if constexpr (std::is_void_v<std::invoke_result_t<Run>>) {
    run();
    log_pass(call, function, start);
  } else {
    auto result = run();
    log_pass(call, function, start);
    return result;
  }
}

}  // namespace swell::backend
