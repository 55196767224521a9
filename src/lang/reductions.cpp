// The operations of swell/tile.h that sum over a dimension.
#include <algorithm>

#include "lang/narrow.h"
#include "lang/trace.h"
#include "support/error.h"
#include "swell/tile.h"

namespace swell {
namespace {

using lang::Trace;

/// How many of the tile's elements exist along `dim`, before clamping.
Expr existing(Trace& trace, int dim, const Location& location) {
  const lang::Window window = trace.window(dim, location);
  return window.end - window.origin;
}

Tile reduce(ir::Opcode combine, const Tile& value, const Dim& along, const Location& location) {
  Trace& trace = Trace::current(location);
  const ir::ValueId source = Internal::value(trace, value, location);
  const int dim = trace.dim(along);
  ir::Type type = trace.type(source);
  if (!type.has_dim(dim)) fail_at(location, "the tile has no dimension {} to reduce", along.name());
  if (type.element != f32 && type.element != i32 && type.element != u32) {
    fail_at(location, "reductions take f32, i32 or u32, not {}; cast first", to_string(type.element));
  }
  std::erase_if(type.axes, [dim](const ir::Axis& axis) { return axis.dim == dim; });
  return Internal::tile(trace, trace.add({.code = ir::Opcode::reduce,
                                          .operands = {source},
                                          .indices = {existing(trace, dim, location)},
                                          .attribute = ir::Reduce{dim, combine},
                                          .location = location},
                                         type));
}

int summed_dim(const Trace& trace, const ir::Type& a, const ir::Type& b, const ir::Type& accumulator,
               const Location& location) {
  std::vector<int> summed;
  for (const ir::Type* operand : {&a, &b}) {
    for (const ir::Axis& axis : operand->axes) {
      if (accumulator.has_dim(axis.dim)) continue;
      if (!a.has_dim(axis.dim) || !b.has_dim(axis.dim)) {
        fail_at(location, "only one operand of mma has dimension {}; give it to the accumulator or to both",
                trace.dim_name(axis.dim));
      }
      if (operand == &a) summed.push_back(axis.dim);
    }
  }
  if (summed.size() != 1) {
    fail_at(location, "mma sums over one dimension that its accumulator lacks, and here there are {}",
            summed.size());
  }
  for (const ir::Axis& axis : accumulator.axes) {
    if (!a.has_dim(axis.dim) && !b.has_dim(axis.dim)) {
      fail_at(location, "the accumulator has dimension {}, which neither operand has",
              trace.dim_name(axis.dim));
    }
  }
  return summed.front();
}

/// The operand without its factor.
ir::ValueId unscaled(const Trace& trace, ir::ValueId operand, const Location& location) {
  const ir::Op* parts = trace.parts_of(operand);
  if (parts == nullptr) return operand;
  if (trace.type(parts->operands.front()).axes.size() != trace.type(operand).axes.size()) {
    fail_at(location, "an operand's factor has a dimension that its value lacks; multiply it in");
  }
  return parts->operands.front();
}

/// An operand of 8-bit floats, which every wider type holds exactly, in the other operand's type.
ir::ValueId matched(Trace& trace, const Tile& operand, const Tile& other, const Location& location) {
  const Tile tile = lang::is_fp8(operand.type()) ? lang::widen(operand, location) : operand;
  const ir::ValueId whole = Internal::value(trace, tile, location), value = unscaled(trace, whole, location);
  const ir::Op* narrow = trace.parts_of(value, ir::Opcode::widened);
  const Scalar wanted =
      trace.type(unscaled(trace, Internal::value(trace, other, location), location)).element;
  if (narrow == nullptr || narrow->operands.size() != 2 || (wanted != f16 && wanted != f32)) return whole;
  Tile converted = cast({Internal::tile(trace, value), location}, wanted);
  if (value != whole)
    converted = scaled(converted, {Internal::tile(trace, trace.parts_of(whole)->operands.back()), location});
  return Internal::value(trace, converted, location);
}

}  // namespace

Tile mma(const Tile& a, const Tile& b, const Tile& accumulator, Location location) {
  Trace& trace = Trace::current(location);
  const ir::ValueId left = matched(trace, a, b, location), right = matched(trace, b, a, location);
  const ir::ValueId total = Internal::value(trace, accumulator, location);
  const int dim = summed_dim(trace, trace.type(left), trace.type(right), trace.type(total), location);
  const Scalar left_type = trace.type(unscaled(trace, left, location)).element;
  const Scalar right_type = trace.type(unscaled(trace, right, location)).element;
  if (left_type != right_type ||
      (left_type != Scalar::i8 && left_type != bf16 && left_type != f16 && left_type != f32)) {
    fail_at(location,
            "mma takes two operands of one type, i8, bf16, f16 or f32, and these are {} and {}; cast one",
            to_string(left_type), to_string(right_type));
  }
  if (const Scalar sums = left_type == Scalar::i8 ? i32 : f32; accumulator.type() != sums) {
    fail_at(location, "mma sums in {}, and the accumulator is {}", to_string(sums),
            to_string(accumulator.type()));
  }
  const Expr count = existing(trace, dim, location);
  return Internal::tile(trace, trace.add({.code = ir::Opcode::mma,
                                          .operands = {left, right, total},
                                          .indices = {count},
                                          .attribute = ir::Product{dim},
                                          .location = location},
                                         trace.type(total)));
}

Tile sum(const Tile& value, const Dim& dim, Location location) {
  return reduce(ir::Opcode::add, value, dim, location);
}

Tile max(const Tile& value, const Dim& dim, Location location) {
  return reduce(ir::Opcode::maximum, value, dim, location);
}

Tile min(const Tile& value, const Dim& dim, Location location) {
  return reduce(ir::Opcode::minimum, value, dim, location);
}

}  // namespace swell
