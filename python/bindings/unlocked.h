#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include "support/interrupts.h"

namespace swell::python {

/// Until the end of the scope other Python threads run, and Ctrl-C stops the work on this one.
class Unlocked {
 private:
  static void run_signal_handlers() {
    // Python runs them only on the main thread, so no other need wait for the GIL.
    if (gettid() != getpid()) return;
    const nanobind::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  }

  Interruptible interruptible_{run_signal_handlers};
  nanobind::gil_scoped_release released_;
};

}  // namespace swell::python
