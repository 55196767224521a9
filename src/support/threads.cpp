#include "support/threads.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "support/interrupts.h"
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
        heed_interrupts();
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

  Interruptible* const caller = Interruptible::current();
  const auto help = [&] {
    Interruptible::adopt(caller);
    work();
  };

  std::vector<std::future<void>> workers;
  const std::int64_t thread_count = std::min<std::int64_t>(count, core_count());
  for (std::int64_t i = 1; i < thread_count; ++i) {
    try {
      workers.push_back(std::async(std::launch::async, help));
    } catch (const std::system_error&) {
      break;  // The process may start no more threads; those that it has do the work.
    }
  }
  work();
  // Only this thread can poll, so it goes on doing so for the others.
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(Interruptible::kInterval) != std::future_status::ready) {
      if (caller != nullptr) caller->is_stopped();
    }
  }
  heed_interrupts();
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
