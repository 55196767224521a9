#pragma once

#include "runtime/journal.h"

namespace swell::runtime {

/// Throws a fault if a bounds check failed: for a bad index in `cpu`'s words, and of the earliest workgroup,
/// operation and element that were recorded; or else for a bad address.
void report_bounds(const Program& program, const Call& call, const Journal& journal);

}  // namespace swell::runtime
