#include "runtime/timer.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <optional>
#include <random>

#include "runtime/cuda_context.h"
#include "support/error.h"
#include "support/interrupts.h"

namespace swell::runtime {
namespace {

constexpr std::size_t kCallsPerGraph = 16;
constexpr std::int64_t kMaxInputSets = 1024;

/// Runs one contender's turn, and gives the microseconds for each call.
using Turn = std::function<double()>;
using Owned = std::shared_ptr<void>;

std::vector<double> medians(const std::vector<Turn>& turns, int rounds) {
  const auto take = [](const Turn& turn) {
    heed_interrupts();
    return turn();
  };
  for (const Turn& turn : turns) take(turn);
  std::vector<std::vector<double>> times(turns.size());
  // At the power limit the clock swings in a rhythm, and in a fixed order one contender may meet every low.
  std::vector<std::size_t> order(turns.size());
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand dice(turns.size());
  for (int round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, dice);
    for (const std::size_t i : order) times[i].push_back(take(turns[i]));
  }
  std::vector<double> result;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    result.push_back(each[rounds / 2]);
  }
  return result;
}

void call_all(const Contender& contender, Stream stream) {
  for (const auto& call : contender) call(stream);
}

Turn host_turn(const Device& device, const Contender& contender) {
  return [&device, &contender] {
    const auto start = std::chrono::steady_clock::now();
    call_all(contender, {});
    device.synchronize();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / static_cast<double>(contender.size());
  };
}

/// A stream and two events, in a context that is current while this lives.
class GraphTimer {
 public:
  explicit GraphTimer(cuda::Context context) : context_(std::move(context)) {
    cuda::Handle stream = nullptr;
    driver_.check(driver_.create_stream(&stream, cuda::kNonBlockingStream), "create a stream");
    stream_ = own(context_, stream, driver_.destroy_stream);
  }

  Turn turn(const Contender& contender) const {
    call_all(contender, {stream_.get()});
    driver_.check(driver_.synchronize(), "warm up");
    const std::size_t repeats = std::max<std::size_t>(1, kCallsPerGraph / contender.size());
    return [this, graph = capture(contender, repeats), calls = repeats * contender.size()] {
      return replay_microseconds(graph) / static_cast<double>(calls);
    };
  }

 private:
  Owned make_event() const {
    cuda::Handle event = nullptr;
    driver_.check(driver_.create_event(&event, 0), "create an event");
    return own(context_, event, driver_.destroy_event);
  }

  Owned capture(const Contender& contender, std::size_t repeats) const {
    driver_.check(driver_.begin_capture(stream_.get(), cuda::kRelaxedCapture), "start to capture a graph");
    cuda::Handle graph = nullptr;
    try {
      for (std::size_t i = 0; i < repeats; ++i) call_all(contender, {stream_.get()});
    } catch (...) {
      if (driver_.end_capture(stream_.get(), &graph) == 0) driver_.destroy_graph(graph);
      throw;
    }
    driver_.check(driver_.end_capture(stream_.get(), &graph), "capture a graph");
    const Owned captured = own(context_, graph, driver_.destroy_graph);
    cuda::Handle executable = nullptr;
    driver_.check(driver_.instantiate_graph(&executable, captured.get(), 0), "instantiate a graph");
    return own(context_, executable, driver_.destroy_executable);
  }

  double replay_microseconds(const Owned& graph) const {
    driver_.check(driver_.record_event(start_.get(), stream_.get()), "record an event");
    driver_.check(driver_.launch_graph(graph.get(), stream_.get()), "replay a graph");
    driver_.check(driver_.record_event(end_.get(), stream_.get()), "record an event");
    driver_.check(driver_.synchronize(), "finish a graph");
    float milliseconds = 0;
    driver_.check(driver_.elapsed_milliseconds(&milliseconds, start_.get(), end_.get()), "read the events");
    return milliseconds * 1e3;
  }

  cuda::Context context_;
  const cuda::Driver& driver_ = context_.driver;
  cuda::ContextScope scope_{context_};
  Owned start_ = make_event(), end_ = make_event(), stream_;
};

/// Of "cuda" or "cuda:N".
std::optional<cuda::Context> context_of(const Device& device) {
  const std::string& name = device.name();
  if (!name.starts_with("cuda")) return std::nullopt;
  return cuda::open_context(cuda::open_driver_library(),
                            name == "cuda" ? 0 : std::stoi(name.substr(name.find(':') + 1)));
}

}  // namespace

int input_set_count(const Device& device, std::int64_t bytes_per_set) {
  const std::optional<cuda::Context> context = context_of(device);
  if (!context) return 1;
  const std::int64_t count = 2 * context->l2_bytes / std::max<std::int64_t>(bytes_per_set, 1) + 1;
  return static_cast<int>(std::clamp<std::int64_t>(count, 2, kMaxInputSets));
}

std::vector<double> time_microseconds(const Device& device, const std::vector<Contender>& contenders,
                                      int rounds) {
  std::optional<GraphTimer> graphs;
  if (const std::optional<cuda::Context> context = context_of(device)) graphs.emplace(*context);
  std::vector<Turn> turns;
  for (const Contender& contender : contenders) {
    ensure(!contender.empty(), "a contender has no calls");
    turns.push_back(graphs ? graphs->turn(contender) : host_turn(device, contender));
  }
  return medians(turns, rounds);
}

}  // namespace swell::runtime
