#include "passes/scratch.h"

namespace swell::passes {

std::vector<Expr> coordinates_in(ir::Builder& builder, const std::vector<ir::Axis>& axes,
                                 const ir::Layout& layout) {
  std::vector<Expr> coordinates;
  for (ir::Axis axis : axes) {
    axis.extent = 1;
    for (const layout::Digit& digit : layout.digits) {
      if (digit.dim == axis.dim) axis.extent *= digit.count;
    }
    const ir::Type type{
        .element = Scalar::i32, .axes = {axis}, .layout = layout::project(layout, {&axis, 1})};
    const ir::ValueId iota =
        builder.add({.code = ir::Opcode::iota, .attribute = ir::Along{axis.dim}}, type, {0, axis.extent - 1});
    coordinates.push_back(builder.function().symbol(iota));
  }
  return coordinates;
}

ir::ValueId write_to_scratch(ir::Builder& builder, ir::ValueId value, ir::Type array,
                             const std::string& purpose) {
  ir::Function& function = builder.function();
  array.kind = ir::Type::Kind::shared;
  const ir::ValueId scratch =
      builder.add({.code = ir::Opcode::allocate, .attribute = ir::Placement{}}, array);
  function.values[scratch].name = purpose;
  builder.add({ir::Opcode::store,
               {scratch, value},
               coordinates_in(builder, array.axes, ir::Layout(function.type(value).layout)),
               ir::Access{.own_position = true}});
  return scratch;
}

}  // namespace swell::passes
