#pragma once

#include "ir/builder.h"
#include "passes/touches.h"

namespace swell::passes {

/// What has happened to memory that other waves, or the engines, cannot yet rely on.
struct Hazards {
  /// Finished by their own wave, with no barrier since.
  Touches unordered;
  /// Written by threads, and not yet visible to asynchronous engines.
  Touches unpublished;
  /// Perhaps still being read by a `copy_out`.
  Touches outgoing;

  /// Adds the wait and the barrier among `waves` that must come before `op`, and then counts its touches in.
  void order(ir::Builder& builder, int waves, const ir::Op& op, const Touches& touches);
  void merge(const Hazards& other);
  bool operator==(const Hazards&) const = default;
};

}  // namespace swell::passes
