#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/function.h"
#include "swell/arguments.h"

namespace swell::runtime {

/// Sizes, and counts of workgroups, are i32 in a kernel.
inline constexpr std::int64_t kMaxSize = (std::int64_t{1} << 31) - 1;

/// In elements. The compiler's proofs that addresses do not overflow rest on it.
inline constexpr std::int64_t kStrideLimit = std::int64_t{1} << 36;

/// Whether the view has no elements.
bool is_empty(const ArrayView& view);

/// Addresses from `begin` up to `end`.
struct ByteRange {
  std::int64_t begin = 0, end = 0;
};

/// From the first to the last byte of a view that `match_arguments` gave.
ByteRange bytes_of(const ArrayView& view);

/// A launch's tensors in a function's order.
struct Matched {
  /// One for each of Function::buffers, with explicit strides. A stride that reaches no element is 0.
  std::vector<ArrayView> buffers;
  /// One for each of Function::dimensions; -1 for one that no tensor has.
  std::vector<std::int64_t> sizes;
};

/// Makes the checks that do not depend on how `function` was compiled: names, ranks and types, sizes that
/// agree and are in range, and strides and addresses that some variant could take.
Matched match_arguments(const ir::Function& function, const Arguments& arguments);

}  // namespace swell::runtime
