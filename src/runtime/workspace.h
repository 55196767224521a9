#pragma once

#include <cstddef>
#include <functional>

#include "runtime/bind.h"

// What a kernel with a split sum needs besides its arguments, on any device.

namespace swell::runtime {

struct WorkspaceSize {
  std::int64_t sum_bytes = 0, counter_bytes = 0;
};

/// Whether the function has a workspace, or an output to be zeroed.
bool needs_preparation(const ir::Function& function);

/// For a call whose number of workgroups is final. Zero if the function has no workspace.
WorkspaceSize workspace_size(const ir::Function& function, const Call& call);

/// Hands the call that much memory. The counters must be zero.
void set_workspace(const ir::Function& function, Call& call, void* sums, void* counters);

/// Equally spaced runs of bytes.
struct Rows {
  std::byte* first = nullptr;
  std::int64_t bytes = 0, count = 1, pitch_bytes = 0;
};

/// Visits the elements of the outputs that the launch must zero, and nothing between them.
void for_rows_to_zero(const ir::Function& function, const Call& call,
                      const std::function<void(const Rows&)>& visit);

/// Prepares a call in the host's memory and runs `launch` on it. A fault if that leaves a counter changed.
void run_prepared_on_host(const ir::Function& function, Call call,
                          const std::function<void(const Call&)>& launch);

}  // namespace swell::runtime
