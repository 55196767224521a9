#pragma once

#include <cstdint>
#include <span>

#include "ir/opcode.h"
#include "ir/type.h"

namespace swell::sim {

/// The bits of a number that come from shared memory that nothing wrote. Kernels may read such bits and
/// mask them away, so they are followed, and only reported where they would have an effect.
struct Poison {
  /// A 64-bit number has all or none.
  std::uint32_t bits = 0;
  /// The result of the operation that read them.
  ir::ValueId read = ir::kNoValue;

  explicit operator bool() const { return bits != 0; }
};

/// Every bit of a `type`, if `cause` has any.
Poison spread(const Poison& cause, Scalar type);

/// The poison of what ir::evaluate gives for the same arguments.
Poison propagate(ir::Opcode code, Scalar result_type, Scalar operand_type,
                 std::span<const std::uint64_t> operands, std::span<const Poison> poisons);

}  // namespace swell::sim
