#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>

namespace swell {

/// Lets the caller of long work stop it. While one of these lives, the work on its thread calls `poll` now
/// and then. What `poll` throws ends that work, and its parts on the threads of `parallel_for`.
class Interruptible {
 public:
  /// The least time between two polls.
  static constexpr std::chrono::milliseconds kInterval{50};

  explicit Interruptible(void (*poll)());
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  /// The one that this thread heeds, or null.
  static Interruptible* current();
  /// Has a new thread heed one, which must outlive it.
  static void adopt(Interruptible* other);

  /// Polls, if that is due and this is its own thread. Says whether the work should stop.
  bool is_stopped();

 private:
  friend void heed_interrupts();

  void (*poll_)();
  Interruptible* outer_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point due_;
  /// `reason_` is set before this is.
  std::atomic<bool> stopped_ = false;
  std::exception_ptr reason_;
};

/// Throws if this thread's work has been interrupted. It costs as much as reading the clock.
void heed_interrupts();

}  // namespace swell
