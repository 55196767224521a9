#pragma once

#include "swell/array.h"

// Both take views that `match_arguments` gave. They are exact for interleaved views such as column slices,
// but give up, and answer true, where an answer would take about a million steps.

namespace swell::runtime {

/// Whether two elements of the view have one address.
bool overlaps_itself(const ArrayView& view);

/// Whether the views have a byte in common.
bool overlap(const ArrayView& a, const ArrayView& b);

}  // namespace swell::runtime
