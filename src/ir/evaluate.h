#pragma once

#include <cstdint>
#include <span>

#include "ir/opcode.h"
#include "swell/scalar.h"

namespace swell::ir {

/// What an arithmetic, comparing, selecting or converting operation gives for one element: the definition
/// that constant folding and the executors share. Numbers are their bits, zero-extended.
/// `operand_type` is the type of the last operand.
std::uint64_t evaluate(Opcode code, Scalar result_type, Scalar operand_type,
                       std::span<const std::uint64_t> operands);

/// The integer that `bits` mean in the integer type `type`.
std::int64_t to_integer(Scalar type, std::uint64_t bits);

/// The bits of `value` in the integer type `type`, wrapped.
std::uint64_t from_integer(Scalar type, std::int64_t value);

/// The bits of the number that `combine` (`add`, `minimum` or `maximum`) leaves every other unchanged by.
/// For sums it is +0.
std::uint64_t identity_of(Opcode combine, Scalar type);

}  // namespace swell::ir
