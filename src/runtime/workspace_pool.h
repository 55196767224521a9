#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <string_view>

#include "runtime/program.h"
#include "runtime/stream_api.h"
#include "runtime/workspace.h"
#include "swell/device.h"

namespace swell::runtime {

/// A GPU's workspaces. Launches that may run at the same time never get the same one: a stream keeps its own
/// while it has work in flight, and a captured stream for as long as its graph exists. Safe to use from
/// several threads.
class WorkspacePool : public std::enable_shared_from_this<WorkspacePool> {
 public:
  using Handle = StreamApi::Handle;

  /// What the pool needs of its GPU. None of it refers to the executor, which a graph may outlive.
  struct Gpu {
    StreamApi api;
    std::function<std::shared_ptr<void>(std::int64_t bytes)> allocate;
    /// Owns an event.
    std::function<std::shared_ptr<void>(Handle)> own_event;
    /// Unless the status is success, throws a fault that says "could not `action`".
    std::function<void(StreamApi::Status, std::string_view action)> check;
    /// Clears the thread's last error, where the API keeps one.
    std::function<void()> forget_error = [] {};
  };

  explicit WorkspacePool(Gpu gpu) : gpu_(std::move(gpu)) {}

  /// Zeroes on the stream what the call needs zeroed, lends it a workspace, and runs `launch`. The GPU is the
  /// thread's current one.
  void run_prepared(const Program& program, Call call, Stream stream,
                    const std::function<void(const Call&)>& launch);

  /// Lends `use` the sums and the counters of a workspace. Says whether a graph now holds that.
  bool lend(const WorkspaceSize& size, Stream stream,
            const std::function<void(void* sums, void* counters)>& use);

  bool is_capturing(Stream stream) const;

 private:
  struct Workspace {
    WorkspaceSize size;
    std::shared_ptr<void> sums, counters;
    /// Recorded after its last launch outside a graph.
    std::shared_ptr<void> event;
    /// Its last user. `capture` is 0 outside a graph.
    Handle stream = nullptr;
    std::uint64_t capture = 0;
    /// Cleared by the driver, on a thread of its own, when the graph is gone.
    std::shared_ptr<std::atomic<bool>> in_graph = std::make_shared<std::atomic<bool>>(false);
  };

  void zero(const Rows& rows, Handle stream) const;
  Workspace& add(const WorkspaceSize& size);
  Workspace& take_idle(const WorkspaceSize& size);
  void give_to_graph(const Workspace& workspace, Handle graph) const;

  Gpu gpu_;
  std::mutex mutex_;
  std::list<Workspace> workspaces_;
};

}  // namespace swell::runtime
