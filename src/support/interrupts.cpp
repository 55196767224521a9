#include "support/interrupts.h"

#include <utility>

namespace swell {
namespace {

thread_local Interruptible* heeded = nullptr;

}  // namespace

Interruptible::Interruptible(void (*poll)()) : poll_(poll), outer_(std::exchange(heeded, this)) {}

Interruptible::~Interruptible() { heeded = outer_; }

Interruptible* Interruptible::current() { return heeded; }

void Interruptible::adopt(Interruptible* other) { heeded = other; }

bool Interruptible::is_stopped() {
  if (stopped_ || std::this_thread::get_id() != thread_) return stopped_;
  const auto now = std::chrono::steady_clock::now();
  if (now < due_) return false;
  // The first look only starts the clock, so that short work is never polled.
  if (std::exchange(due_, now + kInterval) == decltype(due_)()) return false;
  try {
    poll_();
  } catch (...) {
    reason_ = std::current_exception();
    stopped_ = true;
  }
  return stopped_;
}

void heed_interrupts() {
  if (heeded != nullptr && heeded->is_stopped()) std::rethrow_exception(heeded->reason_);
}

}  // namespace swell
