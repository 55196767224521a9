#pragma once

namespace swell {

/// While one of these lives, a signal that asks the process to end, and that the program neither handles nor
/// ignores, waits for the end of the scope. That leaves time to remove temporary files. A second one does
/// not wait.
class DelayedSignals {
 public:
  DelayedSignals();
  ~DelayedSignals();
  DelayedSignals(const DelayedSignals&) = delete;
  DelayedSignals& operator=(const DelayedSignals&) = delete;

  /// Whether one is waiting.
  static bool has_arrived();
};

}  // namespace swell
