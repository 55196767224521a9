#pragma once

#include "trial.h"

namespace swell::test {

/// What came of a trial.
struct Verdict {
  enum class Kind : char { same, refused, fault, no_device };

  Kind kind = Kind::same;
  std::string message;
};

/// Runs a trial on `device`, with its tensors placed in poisoned buffers, and on `cpu`, with dense ones. All
/// results must have the same bits, but for a NaN's, and nothing else may change.
Verdict compare_with_cpu(const Trial& trial, const Device& device);

}  // namespace swell::test
