#pragma once

#include "compare.h"

namespace swell::test {

/// Answers requests in a child process, so that a crash or an endless loop is a verdict too. After an error
/// the next request gets a new child, since a GPU's errors last as long as their process. The parent must not
/// have opened a GPU.
class Worker {
 public:
  using Answer = std::function<Verdict(const std::string& request)>;

  /// One answer may take `seconds` of processor time. What it throws is a fault.
  Worker(Answer answer, double seconds) : answer_(std::move(answer)), seconds_(seconds) {}
  ~Worker() { stop(); }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// The message for an answer that took longer.
  static constexpr const char* kEndless = "it did not end";

  Verdict ask(const std::string& request);

 private:
  void start();
  [[noreturn]] void serve() const;
  /// Gives the child's status, as `waitpid` does.
  int stop();

  Answer answer_;
  double seconds_;
  int child_ = 0, socket_ = -1;
};

}  // namespace swell::test
