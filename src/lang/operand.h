#pragma once

#include <optional>

#include "lang/trace.h"

namespace swell::lang {

/// The type that the operand brings along: a tile's, or i32 for an index. A number has none.
std::optional<Scalar> own_type(const Operand& operand);

/// The operand as a value of `type`. A tile must have that type, and an integer must fit it.
ir::ValueId materialize(Trace& trace, const Operand& operand, Scalar type);

/// The operand as a value of its own type; a number becomes an i32 or an f32.
ir::ValueId materialize(Trace& trace, const Operand& operand);

/// Appends an elementwise operation, whose result has the dimensions of all that it uses.
ir::ValueId add_elementwise(Trace& trace, ir::Op op, Scalar element);

/// `value` with exactly `axes`, which include its own.
ir::ValueId with_axes(Trace& trace, ir::ValueId value, const std::vector<ir::Axis>& axes,
                      const Location& location);

}  // namespace swell::lang
