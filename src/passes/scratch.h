#pragma once

#include "ir/builder.h"

namespace swell::passes {

/// The coordinates along `axes` of a tile held in `layout`. An axis that the layout lacks is at 0.
std::vector<Expr> coordinates_in(ir::Builder& builder, const std::vector<ir::Axis>& axes,
                                 const ir::Layout& layout);

/// Writes a distributed tile into a new shared array, whose axes name the tile's dimensions, and gives the
/// array.
ir::ValueId write_to_scratch(ir::Builder& builder, ir::ValueId value, ir::Type array,
                             const std::string& purpose);

}  // namespace swell::passes
