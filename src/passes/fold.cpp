#include "passes/fold.h"

#include <algorithm>
#include <array>

#include "ir/evaluate.h"

namespace swell::passes {
namespace {

using ir::kNoValue;
using ir::Opcode;
using ir::ValueId;

std::optional<std::uint64_t> constant_of(const Folder& folder, ValueId value) {
  const ir::Op* constant = folder.definition(value, Opcode::constant);
  return constant == nullptr ? std::nullopt : std::optional(constant->get<ir::Bits>().value);
}

ValueId constant(Folder& folder, const ir::Type& type, std::uint64_t bits) {
  return folder.emit({.code = Opcode::constant, .attribute = ir::Bits{bits}}, type);
}

ValueId extract(Folder& folder, ValueId vector, std::uint64_t position) {
  return folder.emit({Opcode::extract, {vector}, {}, ir::Bits{position}},
                     {folder.function().type(vector).element});
}

ValueId fold_constants(Folder& folder, const ir::Op& op, const ir::Type& type) {
  // What a GPU approximates must not be exact where its operand happens to be known.
  if (op.code < Opcode::add || op.code > Opcode::bitcast ||
      (op.code >= Opcode::exp2 && op.code <= Opcode::reciprocal))
    return kNoValue;
  const ir::Type& operand = folder.function().type(op.operands.back());
  std::vector<std::uint64_t> bits;
  for (const ValueId value : op.operands) {
    const std::optional<std::uint64_t> known = constant_of(folder, value);
    if (!known || operand.width != type.width) return kNoValue;
    bits.push_back(*known);
  }
  return constant(folder, type, ir::evaluate(op.code, type.element, operand.element, bits));
}

ValueId fold_integer_identity(const Folder& folder, const ir::Op& op, Scalar type) {
  const std::uint64_t ones = type == Scalar::boolean ? 1 : ir::from_integer(type, -1);
  for (const std::size_t side : {1, 0}) {
    const std::optional<std::uint64_t> known = constant_of(folder, op.operands[side]);
    if (!known) continue;
    const ValueId same = op.operands[side], other = op.operands[1 - side];
    switch (op.code) {
      case Opcode::add:
      case Opcode::bit_xor: return *known == 0 ? other : kNoValue;
      case Opcode::subtract:
      case Opcode::shift_left:
      case Opcode::shift_right: return side == 1 && *known == 0 ? other : kNoValue;
      case Opcode::multiply: return *known == 1 ? other : *known == 0 ? same : kNoValue;
      case Opcode::bit_and: return *known == ones ? other : *known == 0 ? same : kNoValue;
      case Opcode::bit_or: return *known == 0 ? other : *known == ones ? same : kNoValue;
      default: return kNoValue;
    }
  }
  return kNoValue;
}

/// Two shifts by constants are one.
ValueId fold_shifts(Folder& folder, const ir::Op& op, const ir::Type& type) {
  const ir::Op* inner = folder.definition(op.operands[0], Opcode::shift_right);
  const std::uint64_t width = 8 * std::uint64_t{static_cast<unsigned>(byte_size(type.element))};
  const auto amount = [&](const ir::Op& shift) {
    return std::min(constant_of(folder, shift.operands[1]).value_or(width), width);
  };
  if (inner == nullptr || amount(op) + amount(*inner) >= width)
    return fold_integer_identity(folder, op, type.element);
  return folder.emit(
      {Opcode::shift_right, {inner->operands[0], constant(folder, type, amount(op) + amount(*inner))}}, type);
}

ValueId fold_select(const Folder& folder, const ir::Op& op) {
  if (const auto condition = constant_of(folder, op.operands[0])) return op.operands[*condition != 0 ? 1 : 2];
  return op.operands[1] == op.operands[2] ? op.operands[1] : kNoValue;
}

/// Narrowing a word to 16 bits takes one of its halves.
ValueId fold_cast(Folder& folder, const ir::Op& op, const ir::Type& type) {
  ValueId word = op.operands.front();
  const ir::Type source = folder.function().type(word);
  if (source == type) return word;
  if (type != ir::Type{Scalar::u16} || (source.element != Scalar::u32 && source.element != Scalar::i32))
    return kNoValue;
  const ir::Op* shift = folder.definition(word, Opcode::shift_right);
  const bool high = shift != nullptr && constant_of(folder, shift->operands[1]) == 16;
  if (high) word = shift->operands[0];
  return extract(folder, folder.emit({Opcode::bitcast, {word}}, ir::vector_of(Scalar::u16, 2)), high ? 1 : 0);
}

ValueId fold_bitcast(Folder& folder, const ir::Op& op, const ir::Type& type) {
  const ValueId source = op.operands.front();
  if (folder.function().type(source) == type) return source;
  if (const ir::Op* inner = folder.definition(source, Opcode::bitcast))
    return folder.emit({Opcode::bitcast, inner->operands}, type);
  const ir::Op* half =
      byte_size(type.element) == 2 && type.width == 1 ? folder.definition(source, Opcode::extract) : nullptr;
  if (half == nullptr) return kNoValue;
  return extract(folder, folder.emit({Opcode::bitcast, half->operands}, ir::vector_of(type.element, 2)),
                 half->get<ir::Bits>().value);
}

ValueId fold_extract(Folder& folder, const ir::Op& op, const ir::Type& type) {
  if (const auto known = constant_of(folder, op.operands.front())) return constant(folder, type, *known);
  const ir::Op* pack = folder.definition(op.operands.front(), Opcode::pack);
  return pack == nullptr ? kNoValue : pack->operands[op.get<ir::Bits>().value];
}

/// A pair whose halves come from the same operation is that operation on pairs.
ValueId fold_pair(Folder& folder, ValueId low, ValueId high, const ir::Type& type) {
  for (const Opcode code : {Opcode::add, Opcode::subtract, Opcode::multiply, Opcode::select, Opcode::cast}) {
    const ir::Op *first = folder.definition(low, code), *second = folder.definition(high, code);
    if (first == nullptr || second == nullptr || low == high) continue;
    const Scalar source = folder.function().type(first->operands.back()).element;
    if (code == Opcode::select && first->operands.front() != second->operands.front()) continue;
    if (code == Opcode::cast &&
        (source != Scalar::f32 || folder.function().type(second->operands.back()).element != source))
      continue;
    if (code != Opcode::select && !is_float(type.element)) continue;
    ir::Op both{code, first->operands};
    for (std::size_t i = code == Opcode::select ? 1 : 0; i < both.operands.size(); ++i) {
      both.operands[i] =
          folder.emit({Opcode::pack, {first->operands[i], second->operands[i]}}, ir::vector_of(source, 2));
    }
    return folder.emit(std::move(both), type);
  }
  return kNoValue;
}

/// Four bytes in their places are their word, and four that one condition selects are selected as a word.
ValueId fold_bytes(Folder& folder, const ir::Op& op, const ir::Type& type) {
  const std::optional<ByteOfWord> first = byte_of_word(folder, op.operands.front());
  const ir::Op* choice = folder.definition(op.operands.front(), Opcode::select);
  bool in_place = first.has_value(), known = true;
  std::uint64_t bits = 0;
  std::array<ir::Op, 2> arms = {ir::Op{Opcode::pack}, ir::Op{Opcode::pack}};
  for (int i = 0; i < 4; ++i) {
    const std::optional<ByteOfWord> byte = byte_of_word(folder, op.operands[i]);
    in_place = in_place && byte && byte->word == first->word && byte->byte == i;
    known = known && constant_of(folder, op.operands[i]);
    bits |= constant_of(folder, op.operands[i]).value_or(0) << 8 * i;
    const ir::Op* select = folder.definition(op.operands[i], Opcode::select);
    if (choice == nullptr || select == nullptr || select->operands[0] != choice->operands[0]) continue;
    for (std::size_t arm = 0; arm < 2; ++arm) arms[arm].operands.push_back(select->operands[arm + 1]);
  }
  if (in_place) return first->word;
  if (known) return constant(folder, type, bits);
  if (arms[0].operands.size() != 4) return kNoValue;
  return folder.emit(
      {Opcode::select, {choice->operands[0], folder.emit(arms[0], type), folder.emit(arms[1], type)}}, type);
}

ValueId fold_pack(Folder& folder, const ir::Op& op, const ir::Type& type) {
  if (type.width == 1) return fold_bytes(folder, op, type);
  const std::optional<std::uint64_t> known = constant_of(folder, op.operands.front());
  if (known &&
      std::ranges::all_of(op.operands, [&](ValueId value) { return constant_of(folder, value) == known; }))
    return constant(folder, type, *known);
  const ir::Op* first = folder.definition(op.operands.front(), Opcode::extract);
  bool whole = first != nullptr && folder.function().type(first->operands.front()) == type;
  for (std::size_t i = 0; whole && i < op.operands.size(); ++i) {
    const ir::Op* each = folder.definition(op.operands[i], Opcode::extract);
    whole = each != nullptr && each->operands == first->operands && each->get<ir::Bits>().value == i;
  }
  if (whole) return first->operands.front();
  return byte_size(type.element) == 2 ? fold_pair(folder, op.operands[0], op.operands[1], type) : kNoValue;
}

ValueId fold_index(Folder& folder, const ir::Op& op, const ir::Type& type) {
  if (op.code == Opcode::test) {
    const bool known = op.indices.empty() || op.indices.front().is_constant();
    return known ? constant(folder, type, op.indices.empty() ? 1 : 0) : kNoValue;
  }
  const Expr& expr = op.indices.front();
  if (expr.is_constant()) return constant(folder, type, ir::from_integer(type.element, expr.constant()));
  const std::optional<int> symbol = expr.as_symbol();
  const bool adds_facts =
      !op.results.empty() && !expr.range().within(folder.function().values[op.result()].range);
  return symbol && folder.function().type(*symbol) == type && !adds_facts ? *symbol : kNoValue;
}

}  // namespace

std::optional<ByteOfWord> byte_of_word(const Folder& folder, ValueId byte) {
  if (const ir::Op* renamed = folder.definition(byte, Opcode::bitcast)) byte = renamed->operands.front();
  const ir::Op* narrowed = folder.definition(byte, Opcode::cast);
  if (narrowed == nullptr || folder.function().type(narrowed->operands.front()) != ir::Type{Scalar::u32})
    return std::nullopt;
  const ir::Op* shift = folder.definition(narrowed->operands.front(), Opcode::shift_right);
  const std::uint64_t bits = shift == nullptr ? 0 : constant_of(folder, shift->operands[1]).value_or(0);
  if (bits == 0 || bits % 8 != 0 || bits >= 32) return ByteOfWord{narrowed->operands.front(), 0};
  return ByteOfWord{shift->operands[0], static_cast<int>(bits / 8)};
}

void fold_operands(const Folder& folder, ir::Op& op) {
  for (std::size_t i = 3; op.code == Opcode::mfma && i < op.operands.size(); ++i) {
    const ir::Op* widened = folder.definition(op.operands[i], Opcode::cast);
    const bool is_byte =
        widened != nullptr && folder.function().type(widened->operands.front()).element == Scalar::u8;
    int& byte = op.get<ir::Mfma>().scale_bytes[i - 3];
    if (const auto source =
            is_byte && byte == 0 ? byte_of_word(folder, widened->operands.front()) : std::nullopt) {
      op.operands[i] = source->word;
      byte = source->byte;
    }
  }
}

ValueId fold(Folder& folder, const ir::Op& op, const ir::Type& type) {
  if (const ValueId known = fold_constants(folder, op, type); known != kNoValue) return known;
  switch (op.code) {
    case Opcode::index:
    case Opcode::test: return fold_index(folder, op, type);
    case Opcode::shift_right: return fold_shifts(folder, op, type);
    case Opcode::select: return fold_select(folder, op);
    case Opcode::cast: return fold_cast(folder, op, type);
    case Opcode::bitcast: return fold_bitcast(folder, op, type);
    case Opcode::extract: return fold_extract(folder, op, type);
    case Opcode::pack: return fold_pack(folder, op, type);
    default:
      return op.operands.size() == 2 && !is_float(type.element)
                 ? fold_integer_identity(folder, op, type.element)
                 : kNoValue;
  }
}

}  // namespace swell::passes
