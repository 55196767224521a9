#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "runtime/executor.h"

// Launching a kernel that prints or checks bounds, and reading back what it recorded.

namespace swell::runtime {

/// What a launch left in one of its logs.
struct Written {
  std::int64_t tickets = 0;
  /// Of an `address`: 0, or 1 + 2 * the bad offset.
  std::int64_t finding = 0;
  /// The records that had room.
  std::vector<std::uint32_t> words;
};

/// By log.
using Journal = std::vector<Written>;

/// One lane's part of a record.
struct Run {
  std::span<const std::int64_t> keys;
  /// The number of the lane's first element, and the words of all.
  std::int64_t first = 0;
  const std::uint32_t* words = nullptr;
};

/// Visits the runs that are complete. A simulator that stops at a fault leaves some that are not.
void for_each_run(const ir::Function& function, const Journal& journal, std::size_t log,
                  const std::function<void(const Run&)>& visit);

/// What sorts records by workgroup, and in each in program order.
std::vector<std::int64_t> order_of(const ir::Function& function, const ir::Probe& probe,
                                   std::span<const std::int64_t> keys);

/// Lends the call a journal, waits for the kernel, hands on what it printed, and throws what its checks
/// found.
void launch_with_journal(const Executor& executor, const Program& program, Call call, Stream stream);

/// How every checked call is started.
inline void start(const Executor& executor, const Program& program, const Call& call, Stream stream) {
  if (program.function().logs.empty()) return executor.launch(program, call, stream);
  launch_with_journal(executor, program, call, stream);
}

/// For a refusal: what the function does that needs a journal, and how to be rid of that.
std::string why_journal(const ir::Function& function);

}  // namespace swell::runtime
