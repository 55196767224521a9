#include "support/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/sizes.h"

namespace swell {

int core_count() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& body) {
  std::atomic<std::int64_t> next = 0;
  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::int64_t failed_index = count;

  // Indices are claimed in order, so every one below a failed index still runs.
  const auto work = [&] {
    for (std::int64_t index = next++; index < count; index = next++) {
      try {
        body(index);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(failure_mutex);
        if (index < failed_index) {
          failed_index = index;
          failure = std::current_exception();
        }
      }
    }
  };

  std::vector<std::jthread> workers;
  const std::int64_t thread_count = std::min<std::int64_t>(count, core_count());
  for (std::int64_t i = 1; i < thread_count; ++i) {
    try {
      workers.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // The process may start no more threads; those that it has do the work.
    }
  }
  work();
  workers.clear();
  if (failure) std::rethrow_exception(failure);
}

void parallel_for_ranges(std::int64_t count, std::int64_t grain,
                         const std::function<void(std::int64_t, std::int64_t)>& body) {
  parallel_for(ceil_div(count, grain), [&](std::int64_t range) {
    const std::int64_t begin = range * grain;
    body(begin, begin + std::min(grain, count - begin));
  });
}

}  // namespace swell
