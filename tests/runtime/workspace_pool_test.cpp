// Who gets which workspace, on a driver whose work never finishes until the test says so.
#include "runtime/workspace_pool.h"

#include <gmock/gmock.h>

#include <cstring>
#include <set>

#include "common/errors.h"
#include "common/kernels.h"
#include "common/lowered.h"

namespace swell::runtime {
namespace {

using Handle = StreamApi::Handle;
using test::K, test::M, test::N;

struct Driver {
  std::set<Handle> busy_events;
  std::list<int> events;
  std::uint64_t capture = 0;
  int mode = 0, allocations = 0, capture_status = 1;
  /// What destroying the graphs would call.
  std::vector<std::function<void()>> graph_destructors;
};

/// The API's functions take no argument that could lead to it.
Driver& driver() {
  static Driver value;
  return value;
}

template <class Action>
int succeed(Action action) {
  action();
  return 0;
}

StreamApi fake_api() {
  return {
      .create_stream = [](Handle*, unsigned) { return 0; },
      .finish_stream = [](Handle) { return 0; },
      .destroy_stream = [](Handle) { return 0; },
      .create_event = [](Handle* event,
                         unsigned) { return succeed([&] { *event = &driver().events.emplace_back(); }); },
      .record_event = [](Handle event,
                         Handle) { return succeed([&] { driver().busy_events.insert(event); }); },
      .query_event =
          [](Handle event) { return driver().busy_events.contains(event) ? StreamApi::kNotReady : 0; },
      .wait_event = [](Handle, Handle, unsigned) { return driver().capture == 0 ? 0 : 1; },
      .capture_info =
          [](Handle, int* status, std::uint64_t* id, Handle*, void*, std::size_t*) {
            *id = driver().capture;
            return succeed([&] { *status = *id != 0 ? driver().capture_status : 0; });
          },
      .exchange_capture_mode = [](int* mode) { return succeed([&] { std::swap(*mode, driver().mode); }); },
      .create_user_object =
          [](Handle*, void* data, void (*destroy)(void*), unsigned, unsigned) {
            return succeed([&] { driver().graph_destructors.emplace_back([=] { destroy(data); }); });
          },
      .retain_user_object = [](Handle, Handle, unsigned, unsigned) { return 0; },
      .fill = [](void* address, int byte, std::size_t bytes,
                 Handle) { return succeed([&] { std::memset(address, byte, bytes); }); }};
}

std::shared_ptr<void> allocate(std::int64_t bytes) {
  EXPECT_EQ(driver().mode, StreamApi::kRelaxedCapture);
  ++driver().allocations;
  const auto memory = std::make_shared<std::vector<std::byte>>(bytes, std::byte{0xFF});
  return {memory, memory->data()};
}

class Workspaces : public testing::Test {
 protected:
  void SetUp() override {
    driver() = {};
    program.thread =
        test::lower(test::matmul(), Schedule().tile({{M, 64}, {N, 64}, {K, 64}}).waves({{M, 4}}).split(K, 4),
                    {{N, 64}, {K, 256}})
            .thread;
  }
  void TearDown() override { destroy_graphs(); }

  static void destroy_graphs() {
    for (const auto& destroy : std::exchange(driver().graph_destructors, {})) destroy();
  }

  /// The counters that a launch gets.
  void* launch(int* stream, std::uint64_t capture = 0, std::int64_t rows = 64) {
    const Array a(bf16, {rows, 256}), b(bf16, {64, 256}), c(f32, {rows, 64});
    driver().capture = capture;
    ArrayView counters;
    pool->run_prepared(program, bind(program.thread, {{"a", a}, {"b", b}, {"c", c}}), {stream},
                       [&](const Call& call) { counters = call.launch.buffers.back(); });
    EXPECT_THAT(Array(counters).to_doubles(), testing::AllOf(testing::SizeIs(rows / 64), testing::Each(0)));
    EXPECT_EQ(driver().mode, 0);
    return counters.data;
  }

  std::shared_ptr<WorkspacePool> pool = std::make_shared<WorkspacePool>(WorkspacePool::Gpu{
      fake_api(), allocate, [](Handle event) { return std::shared_ptr<void>(event, [](Handle) {}); },
      [](int status, std::string_view action) { EXPECT_EQ(status, 0) << action; }});
  Program program;
  int first = 0, second = 0, third = 0;
};

TEST_F(Workspaces, AreSharedOnlyByLaunchesThatCannotOverlap) {
  void* const own = launch(&first);
  EXPECT_EQ(launch(&first), own);
  EXPECT_NE(launch(&second), own);
  driver().busy_events.clear();
  launch(&third);
  EXPECT_EQ(driver().allocations, 4);
  EXPECT_NE(launch(&third, 0, 8192), launch(&third));
}

TEST_F(Workspaces, BelongToAGraphUntilItIsGone) {
  void* const eager = launch(&first);
  void* const captured = launch(&first, 1);
  EXPECT_EQ(launch(&first, 1), captured);
  const std::set all = {eager, captured, launch(&second, 1), launch(&first, 2)};
  EXPECT_EQ(all.size(), 4);
  driver().busy_events.clear();
  EXPECT_EQ(launch(&third), eager);
  destroy_graphs();
  for (std::uint64_t capture = 3; capture < 100; ++capture, destroy_graphs())
    EXPECT_TRUE(all.contains(launch(&first, capture)));
  EXPECT_EQ(driver().allocations, 8);
}

TEST_F(Workspaces, AreNotGivenToASpoiledCapture) {
  driver().capture_status = 2;
  EXPECT_THAT(test::error_of([&] { launch(&first, 1); }, Error::Kind::fault),
              testing::HasSubstr("capture again"));
  EXPECT_EQ(driver().allocations, 0);
}

}  // namespace
}  // namespace swell::runtime
