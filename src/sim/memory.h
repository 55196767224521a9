#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ir/function.h"
#include "sim/poison.h"

namespace swell::sim {

/// One number on its way to or from memory.
struct Number {
  std::uint64_t bits = 0;
  Poison poison;
};

/// The bytes of shared memory, and which of them hold nothing that a kernel may rely on.
/// Callers keep their accesses inside it.
class SharedMemory {
 public:
  explicit SharedMemory(std::int64_t bytes);

  std::int64_t size() const { return static_cast<std::int64_t>(bytes_.size()); }
  const std::byte* data() const { return bytes_.data(); }

  /// Bytes that nothing wrote become poison that names `read`.
  Number read(std::int64_t offset, Scalar type, ir::ValueId read) const;
  void write(std::int64_t offset, Scalar type, const Number& number);
  /// Writes `bytes` bytes: `valid` from `source`, then zeros.
  void fill(std::int64_t offset, std::int64_t bytes, const std::byte* source, std::int64_t valid);
  /// Does what a load, a store of `operand` or an atomic_add does, and gives the earlier contents.
  Number access(const ir::Op& op, std::int64_t offset, Scalar type, const Number& operand);

  /// Whether any of the bytes is poison. If so, all bits are set.
  Poison poison_in(std::int64_t offset, std::int64_t bytes, ir::ValueId read) const;

 private:
  static constexpr ir::ValueId kClean = -2, kUnwritten = -3;

  std::vector<std::byte> bytes_;
  /// For each byte: one of the above, or the read whose poison was stored there.
  std::vector<ir::ValueId> states_;
};

/// As SharedMemory::access, on the host's memory, which other threads may be using too.
std::uint64_t access_global(const ir::Op& op, std::byte* address, Scalar type, std::uint64_t operand);

}  // namespace swell::sim
