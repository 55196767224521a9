#include "sim/poison.h"

#include <array>

#include "ir/evaluate.h"

namespace swell::sim {
namespace {

using ir::Opcode;

bool is_narrow_integer(Scalar type) { return !is_float(type) && byte_size(type) <= 4; }

}  // namespace

Poison spread(const Poison& cause, Scalar type) {
  return cause ? Poison{static_cast<std::uint32_t>(ir::from_integer(type, -1)), cause.read} : Poison{};
}

Poison propagate(Opcode code, Scalar result_type, Scalar operand_type,
                 std::span<const std::uint64_t> operands, std::span<const Poison> poisons) {
  const Poison first = poisons.front(), last = poisons.back();
  if (code == Opcode::select) return first ? spread(first, result_type) : poisons[operands[0] != 0 ? 1 : 2];
  if (code == Opcode::bitcast) return first;
  const Poison cause = first ? first : last ? last : poisons[poisons.size() / 2];
  if (!cause || !is_narrow_integer(result_type) || !is_narrow_integer(operand_type)) {
    return spread(cause, result_type);
  }

  // Wide loads are taken apart with these operations, so they are followed bit by bit.
  const auto only = [&](std::uint64_t bits) { return Poison{static_cast<std::uint32_t>(bits), cause.read}; };
  const std::uint64_t a = operands.front(), b = operands.back();
  switch (code) {
    case Opcode::bit_and: return only((first.bits & (last.bits | b)) | (last.bits & a));
    case Opcode::bit_or: return only((first.bits & (last.bits | ~b)) | (last.bits & ~a));
    case Opcode::bit_xor: return only(first.bits | last.bits);
    case Opcode::shift_left:
    case Opcode::shift_right:
      if (last) return spread(cause, result_type);
      return only(ir::evaluate(code, result_type, operand_type, std::array{std::uint64_t{first.bits}, b}));
    case Opcode::cast:
      return only(ir::evaluate(code, result_type, operand_type, std::array{std::uint64_t{first.bits}}));
    default: return spread(cause, result_type);
  }
}

}  // namespace swell::sim
