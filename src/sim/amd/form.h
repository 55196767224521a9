#pragma once

#include <optional>
#include <vector>

#include "sim/amd/operations.h"

namespace swell::sim::amd {

/// An arithmetic instruction, with its operands and modifiers resolved.
struct Form {
  /// What becomes of the destination's bits that no part writes.
  enum class Rest : std::uint8_t { zero, keep, sign_extend };

  /// Packed instructions have two.
  std::vector<Computation> parts;
  Operand destination;
  /// The bits of the destination that each part writes, which SDWA may narrow.
  int part_bits = 0;
  Rest rest = Rest::zero;
  /// Lane masks, or off.
  Operand flags_in, flags_out;
  bool reads_scc = false, writes_scc = false, tests_result = false;
};

/// Gives each entry of the operation's signature its operand, and notes the instruction's reads and writes.
Form apply_signature(Instruction& instruction, const Operation& operation);

/// The form of a vector instruction, or nothing if it is unknown.
std::optional<Form> vector_form(Instruction& instruction);

/// The same for conversions that are packed or scaled.
std::optional<Form> conversion_form(Instruction& instruction);

}  // namespace swell::sim::amd
