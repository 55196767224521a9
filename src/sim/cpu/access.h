#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "sim/interpreter.h"
#include "sim/memory.h"

namespace swell::sim::cpu {

/// What a tile-level access addresses: one of the kernel's buffers, or a shared array.
struct Array {
  /// For reports.
  std::string name;
  /// Its `data` is null in shared memory.
  ArrayView view;
  std::shared_ptr<SharedMemory> shared;
  std::int64_t shared_offset_bytes = 0;
};

/// Executes the interpreter's current operation, `op`: a load, store or atomic_add on `array`.
void access(const ir::Function& function, Interpreter& interpreter, const ir::Op& op, const Array& array);

}  // namespace swell::sim::cpu
