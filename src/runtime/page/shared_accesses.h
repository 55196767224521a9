#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"
#include "target/target.h"

namespace swell::runtime::page {

/// Where the first wave's lanes read or write shared memory with one instruction.
struct SharedAccess {
  ir::Opcode code = ir::Opcode::load;
  Location location;
  /// Of one lane.
  int bytes = 0;
  /// In the order in which the chip serves them, and each one's byte offset.
  std::vector<int> lanes;
  std::vector<std::int64_t> offsets;
  /// As layout::bank_conflicts gives it.
  int ways = 1;
};

/// Those of finished thread IR, in the first step of each loop. Parameters and values from memory count as 0.
std::vector<SharedAccess> shared_accesses(const ir::Function& function, const target::Target& chip);

}  // namespace swell::runtime::page
