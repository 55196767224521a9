#pragma once

#include <compare>
#include <set>

#include "ir/function.h"
#include "passes/rings.h"

namespace swell::passes {

/// Memory that an operation of distributed IR reads or writes, as the dependence analysis sees it.
struct Touch {
  /// A buffer, whole, or a range of bytes in ir::kSharedMemory.
  int buffer = ir::kSharedMemory;
  std::int64_t begin = 0, end = 1;
  bool writes = false;
  /// If not 0: the site of an access whose repeats never meet each other in another thread.
  int self_ordered_site = 0;

  auto operator<=>(const Touch&) const = default;
};

using Touches = std::set<Touch>;

/// What the operation itself touches, but for rings, which have their own protocol, and memory that never
/// changes.
Touches touches_of(const ir::Function& function, const ir::Op& op, const Placements& placements);

/// Whether some touch of each may meet at a byte that one of the two writes.
bool conflict(const Touches& earlier, const Touches& later);

/// The rings whose taken slot the operation reads, in its regions too.
std::set<int> rings_read(const ir::Op& op, const Placements& placements);

}  // namespace swell::passes
