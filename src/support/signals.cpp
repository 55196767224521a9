#include "support/signals.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

namespace swell {
namespace {

constexpr std::array kSignals = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

// Any thread may take a signal, so blocking them in one would not do. A handler can take no lock.
std::atomic<int> scopes = 0, arrived = 0;
/// The child of a `fork` has the handlers, but none of the scopes.
std::atomic<pid_t> process = 0;

void end_with(int signal) {
  std::signal(signal, SIG_DFL);
  kill(getpid(), signal);
}

void note(int signal) {
  if (process != getpid() || arrived.exchange(signal) != 0 || scopes == 0) end_with(signal);
}

void replace_handlers(void (*from)(int), void (*to)(int)) {
  for (const int signal : kSignals) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != from) continue;
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    sigaction(signal, &action, nullptr);
  }
}

}  // namespace

DelayedSignals::DelayedSignals() {
  if (const pid_t own = getpid(), last = process.exchange(own); last != own && last != 0)
    scopes = arrived = 0;
  ++scopes;
  replace_handlers(SIG_DFL, note);
}

DelayedSignals::~DelayedSignals() {
  if (--scopes > 0) return;
  replace_handlers(note, SIG_DFL);
  if (const int signal = arrived.exchange(0); signal != 0) end_with(signal);
  // Another thread's scope may have begun meanwhile.
  if (scopes > 0) replace_handlers(SIG_DFL, note);
}

bool DelayedSignals::has_arrived() { return arrived != 0; }

}  // namespace swell
