#include "swell/rearrange.h"

#include <algorithm>

#include "lang/operand.h"
#include "lang/scratch.h"
#include "support/error.h"

namespace swell {
namespace {

using lang::Trace;

std::vector<Dim> dims_of(Trace& trace, const Tile& value, const Location& location) {
  std::vector<Dim> dims;
  for (const ir::Axis& axis : trace.type(Internal::value(trace, value, location)).axes)
    dims.emplace_back(trace.dim_name(axis.dim));
  return dims;
}

/// `dims` without `dim`, which must be among them.
void take_out(std::vector<Dim>& dims, const Dim& dim, std::string_view action, const Location& location) {
  if (std::erase_if(dims, [&](const Dim& each) { return each.name() == dim.name(); }) == 0)
    fail_at(location, "the tile has no dimension {} to {}, or it is named twice", dim.name(), action);
}

/// A new array, or with a parent a view of all of that.
Tensor add_array(Trace& trace, const std::string& name, Scalar type, const std::vector<Dim>& dims,
                 const std::optional<Tensor>& parent, const Location& location) {
  lang::TensorInfo info{.name = fmt::format("{} {}", name, trace.unique_number())};
  ir::Op op{.code = ir::Opcode::allocate, .attribute = ir::Placement{}, .location = location};
  if (parent) op = {ir::Opcode::view, {Internal::info(trace, *parent, location).array}, {0}};
  op.location = location;
  for (const ir::Axis& axis : trace.axes(dims, location)) {
    info.dims.push_back(axis.dim);
    op.indices.push_back(info.shape.emplace_back(trace.tile_size(axis.dim)));
  }
  op.indices.emplace_back(0);
  info.array = trace.add(std::move(op), {.element = type, .kind = ir::Type::Kind::shared});
  trace.function().values[info.array].name = info.name;
  return Internal::tensor(trace, std::move(info));
}

/// Shared memory holds no booleans.
Tile storable(const Tile& value) { return value.type() == Scalar::boolean ? cast(value, u8) : value; }

}  // namespace

Tensor lang::scratch_for(std::string_view use, Scalar type, const std::vector<Dim>& dims,
                         const Location& location) {
  return add_array(Trace::current(location), std::string(use), type, dims, std::nullopt, location);
}

Tile permute(const Tile& value, const std::vector<Dim>& order, Location location) {
  std::vector<Dim> left = dims_of(Trace::current(location), value, location);
  for (const Dim& dim : order) take_out(left, dim, "permute", location);
  if (!left.empty()) fail_at(location, "permute's order lacks the tile's dimension {}", left.front().name());
  return broadcast({value, location}, order);
}

Tile slice(const Tile& value, const std::vector<At>& at, Location location) {
  if (at.empty()) return value;
  const std::vector<Dim> dims = dims_of(Trace::current(location), value, location);
  std::vector<Dim> left = dims;
  Tile exists = full(Scalar::boolean, {}, 1);
  for (const auto& [dim, index] : at) {
    take_out(left, dim, "slice", location);
    exists = exists & (Operand(index, location) < extent(dim, location));
  }
  const Tile stored = storable(value);
  const Tensor scratch = lang::scratch_for("a sliced tile", stored.type(), dims, location);
  write(scratch, stored, {}, location);
  const Tile taken = read(scratch, {.at = at, .mask = exists}, location);
  return value.type() == Scalar::boolean ? cast(taken, Scalar::boolean) : taken;
}

Tile reshape(const Tile& value, const std::vector<Dim>& from, const std::vector<Dim>& to, Location location) {
  Trace& trace = Trace::current(location);
  std::vector<Dim> before = dims_of(trace, value, location);
  for (const Dim& dim : from) take_out(before, dim, "reshape", location);
  if (from.empty() || to.empty())
    fail_at(location, "reshape needs dimensions on both sides; use broadcast or slice");
  std::vector<Dim> after = before;
  before.insert(before.end(), from.begin(), from.end());
  after.insert(after.end(), to.begin(), to.end());

  // A view may not be larger than its parent, so these two check that both tiles are as large.
  const Tile stored = broadcast({storable(value), location}, before);
  const Tensor whole = lang::scratch_for("reshape's source", stored.type(), before, location);
  const Tensor result = add_array(trace, "reshape's result", stored.type(), after, whole, location);
  const Tensor source = add_array(trace, "reshape's source", stored.type(), before, result, location);

  // Unlike `write`, this fills the places of the elements that do not exist.
  Tile exists = full(Scalar::boolean, {}, 1);
  ir::Op store{.code = ir::Opcode::store,
               .attribute = ir::Access{.own_position = true, .site = trace.unique_number()},
               .location = location};
  for (const Dim& dim : before) {
    exists = exists & (local_position(dim, location) < extent(dim, location));
    store.indices.push_back(trace.local_position(trace.dim(dim)));
  }
  const Tile filled = broadcast({select(exists, stored, 0), location}, before);
  store.operands = {Internal::info(trace, source, location).array, Internal::value(trace, filled, location)};
  trace.add(std::move(store));
  const Tile taken = read(result, {}, location);
  return value.type() == Scalar::boolean ? cast(taken, Scalar::boolean) : taken;
}

}  // namespace swell
