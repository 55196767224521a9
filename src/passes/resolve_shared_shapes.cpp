#include "passes/resolve_shared_shapes.h"

#include <algorithm>

#include "ir/walk.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// More than any chip has, and small enough that a size cannot overflow.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 30;

std::int64_t known(const Expr& expr, std::string_view what, const ir::Value& array,
                   const Location& location) {
  if (!expr.is_constant()) {
    fail_at(location,
            "the {} of shared tensor {} is not known at compile time; build it from constants and tile_size",
            what, array.name);
  }
  return expr.constant();
}

/// Gives the array's shape without its padding.
std::vector<std::int64_t> resolve(ir::Function& function, ir::Op& op) {
  ir::Value& array = function.values[op.result()];
  const std::size_t first = op.code == Opcode::view ? 1 : 0;
  const std::size_t rank = op.indices.size() - first - 1;
  std::vector<std::int64_t> shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::int64_t extent = known(op.indices[first + axis], "shape", array, op.location);
    if (extent < 1)
      fail_at(op.location, "shared tensor {} has an empty shape: axis {} is {}", array.name, axis, extent);
    const std::int64_t padding = axis + 1 == rank ? op.indices.back().constant() : 0;
    if (extent > kMaxBytes / array.type.bytes() - padding) {
      fail_at(op.location, "shared tensor {} takes more than {} bytes; use smaller tiles", array.name,
              kMaxBytes);
    }
    shape.push_back(extent);
    array.type.axes.push_back({ir::anonymous_dim(axis), extent + padding});
  }
  array.type.layout = layout::dense(array.type.axes);
  op.indices.resize(first);
  return shape;
}

void check_view(const ir::Function& function, const ir::Op& op, const ir::Definitions& definitions) {
  const ir::Value &view = function.values[op.result()], &parent = function.values[op.operands.front()];
  std::int64_t offset = known(op.indices.front(), "offset", view, op.location);
  if (offset < 0 || offset > parent.type.bytes() - view.type.bytes()) {
    fail_at(op.location, "view {} takes {} bytes from offset {}, past its parent {} of {} bytes", view.name,
            view.type.bytes(), offset, parent.name, parent.type.bytes());
  }
  for (const ir::Op* outer = &op;
       (outer = ir::defined_by(definitions, outer->operands.front(), Opcode::view));) {
    offset += outer->indices.front().constant();
  }
  if (offset % byte_size(view.type.element) != 0) {
    fail_at(op.location, "view {} starts at byte {}, which is no multiple of its {}-byte elements", view.name,
            offset, byte_size(view.type.element));
  }
}

void check_tile_fits(const ir::Function& function, const ir::Op& op, const std::vector<std::int64_t>& shape,
                     const ir::Definitions& definitions) {
  const ir::Value& array = function.values[op.operands.front()];
  for (std::size_t axis = 0; axis < op.indices.size(); ++axis) {
    const ir::Op* iota =
        ir::defined_by(definitions, op.indices[axis].as_symbol().value_or(ir::kNoValue), Opcode::iota);
    if (iota == nullptr) continue;
    const ir::Axis tile = function.type(iota->result()).axes.front();
    const bool guarded = std::ranges::any_of(op.guards, [&](const Expr& guard) {
      return (guard + op.indices[axis]).as_constant().value_or(tile.extent) < shape[axis];
    });
    if (tile.extent > shape[axis] && !guarded) {
      fail_at(op.location, "a tile has {} elements along {}, and shared tensor {} only {}", tile.extent,
              function.dimensions[tile.dim].name, array.name, shape[axis]);
    }
  }
}

}  // namespace

void resolve_shared_shapes(ir::Function& function) {
  const ir::Definitions definitions = ir::definitions(function.body);
  std::unordered_map<ir::ValueId, std::vector<std::int64_t>> shapes;
  ir::walk(function.body, [&](ir::Op& op) {
    if (op.code == Opcode::allocate || op.code == Opcode::view) shapes[op.result()] = resolve(function, op);
    if (op.code == Opcode::view) check_view(function, op, definitions);
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access != nullptr && access->buffer == ir::kSharedMemory)
      check_tile_fits(function, op, shapes.at(op.operands.front()), definitions);
  });
}

}  // namespace swell::passes
