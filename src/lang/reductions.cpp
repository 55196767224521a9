// The operations of swell/tile.h that sum over a dimension.
#include <algorithm>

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
ir::ValueId unscaled(const Trace& trace, ir::ValueId operand, int dim, const Location& location) {
  const ir::Op* parts = trace.scaled_parts(operand);
  if (parts == nullptr) return operand;
  const ir::Type &value = trace.type(parts->operands.front()), &factor = trace.type(parts->operands.back());
  if (factor.has_dim(dim) || value.axes.size() != trace.type(operand).axes.size()) {
    fail_at(location,
            "an operand's factor varies along {} or has a dimension that its value lacks; multiply it in",
            trace.dim_name(dim));
  }
  return parts->operands.front();
}

}  // namespace

Tile mma(const Tile& a, const Tile& b, const Tile& accumulator, Location location) {
  Trace& trace = Trace::current(location);
  const ir::ValueId left = Internal::value(trace, a, location), right = Internal::value(trace, b, location);
  const ir::ValueId total = Internal::value(trace, accumulator, location);
  const int dim = summed_dim(trace, trace.type(left), trace.type(right), trace.type(total), location);
  const Scalar left_type = trace.type(unscaled(trace, left, dim, location)).element;
  const Scalar right_type = trace.type(unscaled(trace, right, dim, location)).element;
  if (left_type != right_type || (left_type != bf16 && left_type != f16 && left_type != f32)) {
    fail_at(location,
            "mma takes two operands of one type, bf16, f16 or f32, and these are {} and {}; cast one",
            to_string(left_type), to_string(right_type));
  }
  if (accumulator.type() != f32) {
    fail_at(location, "mma sums in f32, and the accumulator is {}", to_string(accumulator.type()));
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
