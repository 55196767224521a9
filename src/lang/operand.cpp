#include "lang/operand.h"

#include <algorithm>

#include "formats/numbers.h"
#include "ir/evaluate.h"
#include "support/error.h"

namespace swell::lang {
namespace {

std::uint64_t bits_of_number(const Operand& operand, Scalar type) {
  const Location& location = Internal::location(operand);
  if (const double* real = std::get_if<double>(&Internal::content(operand))) {
    if (!is_float(type))
      fail_at(location, "the number {} is used as {}; write an integer", *real, to_string(type));
    return encode_float(type, *real);
  }
  const std::int64_t integer = std::get<std::int64_t>(Internal::content(operand));
  if (is_float(type)) return encode_float(type, static_cast<double>(integer));
  const std::uint64_t bits = ir::from_integer(type, integer);
  if (ir::to_integer(type, bits) != integer || (type == Scalar::boolean && bits > 1)) {
    fail_at(location, "the number {} does not fit {}; use a wider type", integer, to_string(type));
  }
  return bits;
}

}  // namespace

std::optional<Scalar> own_type(const Operand& operand) {
  if (const Tile* tile = std::get_if<Tile>(&Internal::content(operand))) return tile->type();
  return std::holds_alternative<Index>(Internal::content(operand)) ? std::optional(Scalar::i32)
                                                                   : std::nullopt;
}

ir::ValueId materialize(Trace& trace, const Operand& operand, Scalar type) {
  const Location& location = Internal::location(operand);
  if (const Tile* tile = std::get_if<Tile>(&Internal::content(operand))) {
    if (tile->type() != type) {
      fail_at(location, "a tile of {} is used where {} is needed; nothing converts silently, so cast it",
              to_string(tile->type()), to_string(type));
    }
    return Internal::value(trace, *tile, location);
  }
  if (const Index* index = std::get_if<Index>(&Internal::content(operand))) {
    if (type != Scalar::i32 && type != Scalar::u32 && type != Scalar::i64) {
      fail_at(location, "an index is used where {} is needed; cast it", to_string(type));
    }
    return add_elementwise(trace,
                           {.code = ir::Opcode::index,
                            .indices = {Internal::expr(trace, *index, location)},
                            .location = location},
                           type);
  }
  return trace.add({.code = ir::Opcode::constant,
                    .attribute = ir::Bits{bits_of_number(operand, type)},
                    .location = location},
                   {type});
}

ir::ValueId materialize(Trace& trace, const Operand& operand) {
  const bool is_real = std::holds_alternative<double>(Internal::content(operand));
  return materialize(trace, operand, own_type(operand).value_or(is_real ? Scalar::f32 : Scalar::i32));
}

ir::ValueId add_elementwise(Trace& trace, ir::Op op, Scalar element) {
  std::vector<ir::Axis> axes = trace.axes_used(op);
  // An operand that has every dimension keeps its order, which says what lies next to what.
  for (const ir::ValueId operand : op.operands) {
    if (trace.type(operand).axes.size() == axes.size()) axes = trace.type(operand).axes;
  }
  return trace.add(std::move(op), {element, axes});
}

ir::ValueId with_axes(Trace& trace, ir::ValueId value, const std::vector<ir::Axis>& axes,
                      const Location& location) {
  if (trace.type(value).axes == axes) return value;
  return trace.add({.code = ir::Opcode::broadcast, .operands = {value}, .location = location},
                   {trace.type(value).element, axes});
}

}  // namespace swell::lang
