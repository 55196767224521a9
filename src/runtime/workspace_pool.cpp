#include "runtime/workspace_pool.h"

#include <algorithm>
#include <bit>
#include "support/error.h"

namespace swell::runtime {
namespace {

// Sizes are powers of two from these up, so that few workspaces serve all kernels.
constexpr WorkspaceSize kLeastSize = {1 << 20, 1 << 14};
// The widest pitch that a GPU's 2-D fill is sure to take.
constexpr std::int64_t kMaxPitchBytes = (std::int64_t{1} << 31) - 1;

std::int64_t rounded(std::int64_t bytes, std::int64_t least) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(std::max(bytes, least))));
}

bool holds(const WorkspaceSize& have, const WorkspaceSize& need) {
  return have.sum_bytes >= need.sum_bytes && have.counter_bytes >= need.counter_bytes;
}

}  // namespace

void WorkspacePool::zero(const Rows& rows, Handle stream) const {
  constexpr std::string_view kAction = "zero memory on the GPU";
  if (rows.count > 1 && rows.pitch_bytes <= kMaxPitchBytes)
    return gpu_.check(gpu_.api.fill_rows(rows.first, rows.pitch_bytes, 0, rows.bytes, rows.count, stream),
                      kAction);
  for (std::int64_t row = 0; row < rows.count; ++row)
    gpu_.check(gpu_.api.fill(rows.first + row * rows.pitch_bytes, 0, rows.bytes, stream), kAction);
}

WorkspacePool::Workspace& WorkspacePool::add(const WorkspaceSize& size) {
  Workspace workspace{
      {rounded(size.sum_bytes, kLeastSize.sum_bytes), rounded(size.counter_bytes, kLeastSize.counter_bytes)}};
  workspace.sums = gpu_.allocate(workspace.size.sum_bytes);
  workspace.counters = gpu_.allocate(workspace.size.counter_bytes);
  Handle handle = nullptr;
  gpu_.check(gpu_.api.create_event(&handle, StreamApi::kEventWithoutTiming), "create an event");
  workspace.event = gpu_.own_event(handle);
  // On a stream of its own, since the caller's may only be recording.
  gpu_.check(gpu_.api.create_stream(&handle, StreamApi::kNonBlockingStream), "create a stream");
  const std::shared_ptr<void> stream(handle, gpu_.api.destroy_stream);
  zero({static_cast<std::byte*>(workspace.counters.get()), workspace.size.counter_bytes}, handle);
  gpu_.check(gpu_.api.finish_stream(handle), "zero a workspace's counters");
  // The smallest that is large enough is always found first.
  const auto larger = std::ranges::find_if(
      workspaces_, [&](const Workspace& other) { return other.size.sum_bytes > workspace.size.sum_bytes; });
  return *workspaces_.insert(larger, std::move(workspace));
}

WorkspacePool::Workspace& WorkspacePool::take_idle(const WorkspaceSize& size) {
  const RelaxedCapture relaxed(gpu_.api.exchange_capture_mode);
  for (Workspace& workspace : workspaces_) {
    if (!holds(workspace.size, size) || *workspace.in_graph) continue;
    const StreamApi::Status status = gpu_.api.query_event(workspace.event.get());
    if (status == StreamApi::kNotReady) {
      gpu_.forget_error();
      continue;
    }
    gpu_.check(status, "find whether a workspace is idle");
    return workspace;
  }
  return add(size);
}

void WorkspacePool::give_to_graph(const Workspace& workspace, Handle graph) const {
  using Flag = std::shared_ptr<std::atomic<bool>>;
  const auto clear = [](void* data) { **std::unique_ptr<Flag>(static_cast<Flag*>(data)) = false; };
  auto flag = std::make_unique<Flag>(workspace.in_graph);
  Handle object = nullptr;
  gpu_.check(gpu_.api.create_user_object(&object, flag.get(), clear, 1, StreamApi::kNoDestructorSync),
             "tie a workspace to a graph");
  **flag.release() = true;
  gpu_.check(gpu_.api.retain_user_object(graph, object, 1, StreamApi::kMoveReference),
             "tie a workspace to a graph");
}

void WorkspacePool::run_prepared(const Program& program, Call call, Stream stream,
                                 const std::function<void(const Call&)>& launch) {
  const ir::Function& function = program.thread;
  for_rows_to_zero(function, call, [&](const Rows& rows) { zero(rows, stream.handle); });
  const WorkspaceSize size = workspace_size(function, call);
  if (size.counter_bytes == 0) return launch(call);
  const auto use = [&](void* sums, void* counters) {
    set_workspace(function, call, sums, counters);
    launch(call);
  };
  if (lend(size, stream, use)) program.keep(shared_from_this());
}

bool WorkspacePool::is_capturing(Stream stream) const {
  int status = StreamApi::kNotCapturing;
  std::uint64_t capture = 0;
  Handle graph = nullptr;
  gpu_.check(gpu_.api.capture_info(stream.handle, &status, &capture, &graph, nullptr, nullptr),
             "find whether the stream is being captured");
  return status != StreamApi::kNotCapturing;
}

bool WorkspacePool::lend(const WorkspaceSize& size, Stream stream,
                         const std::function<void(void* sums, void* counters)>& use) {
  int status = StreamApi::kNotCapturing;
  std::uint64_t capture = 0;
  Handle graph = nullptr;
  gpu_.check(gpu_.api.capture_info(stream.handle, &status, &capture, &graph, nullptr, nullptr),
             "find whether the stream is being captured");
  // The driver gives no graph then.
  if (status == StreamApi::kCaptureInvalidated)
    fault_at({}, "an earlier error has spoiled this stream's capture; end it, and capture again");
  const bool captured = status != StreamApi::kNotCapturing;

  const std::scoped_lock lock(mutex_);
  const auto own = std::ranges::find_if(workspaces_, [&](const Workspace& each) {
    return holds(each.size, size) && each.stream == stream.handle && *each.in_graph == captured &&
           (!captured || each.capture == capture);
  });
  Workspace& workspace = own != workspaces_.end() ? *own : take_idle(size);
  workspace.stream = stream.handle;
  workspace.capture = capture;
  if (captured) {
    if (own == workspaces_.end()) give_to_graph(workspace, graph);
    use(workspace.sums.get(), workspace.counters.get());
    return true;
  }
  // One handle may stand for several streams: each thread's own, or one that was destroyed and its successor.
  gpu_.check(gpu_.api.wait_event(stream.handle, workspace.event.get(), 0), "wait for a workspace");
  try {
    use(workspace.sums.get(), workspace.counters.get());
  } catch (...) {
    // Some of its work may have started.
    gpu_.api.record_event(workspace.event.get(), stream.handle);
    throw;
  }
  gpu_.check(gpu_.api.record_event(workspace.event.get(), stream.handle), "mark a workspace as busy");
  return false;
}

}  // namespace swell::runtime
