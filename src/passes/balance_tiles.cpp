#include "passes/balance_tiles.h"

#include <algorithm>
#include <numeric>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "ir/walk.h"
#include "passes/pieces.h"
#include "passes/staging.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// Of the widest access, and of a row for the copy engine.
constexpr int kAlignmentBytes = 16;

/// The values of the traced kernel that tell where a tile lies along `dim`.
std::map<Opcode, ir::ValueId> coordinates_along(const ir::Function& function, int dim) {
  std::map<Opcode, ir::ValueId> values;
  for (const ir::Op& op : function.body.ops) {
    const auto* along = std::get_if<ir::Along>(&op.attribute);
    if (along != nullptr && along->dim == dim) values[op.code] = op.result();
  }
  return values;
}

/// Whether the tile's origin, its size and the places in it are used for nothing but their sum, the position.
bool knows_only_positions(ir::Function& function, int dim) {
  const std::map<Opcode, ir::ValueId> values = coordinates_along(function, dim);
  if (!values.contains(Opcode::iota)) return false;
  const ir::ValueId tile = values.at(Opcode::tile_index), size = values.at(Opcode::tile_size),
                    place = values.at(Opcode::iota);
  ir::Mapping shifted(function);
  shifted.set_symbol(place, function.symbol(place) - function.symbol(tile) * function.symbol(size));
  bool tells = false;
  ir::walk(function.body, [&](const ir::Op& op) {
    ir::Op uses{.operands = op.operands, .indices = op.indices, .guards = op.guards};
    shifted.apply(uses);
    tells = tells || ir::uses_any(uses, {tile, size}) || std::ranges::count(op.operands, place) > 0;
  });
  return !tells;
}

std::optional<std::string> obstacle_to(ir::Function& function, const lang::Directives& schedule, int dim) {
  const auto has_dim = [&](ir::ValueId value) { return function.type(value).has_dim(dim); };
  bool mixes = false, steers = false;
  // Past the share these hold whatever the memory or the registers held before.
  ir::ValueSet undefined;
  ir::walk(function.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access != nullptr && access->buffer == ir::kSharedMemory)
      mixes = mixes || std::ranges::any_of(op.operands, has_dim) || std::ranges::any_of(op.results, has_dim);
    if (op.code == Opcode::reduce) mixes = mixes || op.get<ir::Reduce>().dim == dim;
    if (op.code == Opcode::mma) mixes = mixes || op.get<ir::Product>().dim == dim;
    if (op.code == Opcode::mma || (op.code == Opcode::load && staging_of(schedule, function, op) != nullptr))
      undefined.insert(op.result());
  });
  if (mixes) return "the kernel combines or exchanges its elements";
  if (!knows_only_positions(function, dim)) return "the kernel uses the origin or the size of its tiles";
  undefined = ir::dependents(function.body, undefined);
  std::erase_if(undefined, std::not_fn(has_dim));
  ir::walk(function.body, [&](const ir::Op& op) {
    steers = steers || ir::uses_any({.indices = op.indices, .guards = op.guards, .mask = op.mask}, undefined);
  });
  if (steers) return "an index or a mask comes from a product or from a staged tensor";
  return std::nullopt;
}

/// Tiles stay aligned in each matrix whose rows run along the dimension.
std::int64_t unit_of(const ir::Function& function, int dim) {
  const ir::ValueId place = coordinates_along(function, dim).at(Opcode::iota);
  std::int64_t unit = 1;
  ir::walk(function.body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (access == nullptr || access->buffer == ir::kSharedMemory || op.indices.size() < 2) return;
    const ir::Buffer& buffer = function.buffers[access->buffer];
    for (std::size_t axis = 0; axis < op.indices.size(); ++axis) {
      if (buffer.strides[axis] == 1 && index::mentions(op.indices[axis], place))
        unit = std::max<std::int64_t>(unit, kAlignmentBytes / byte_size(buffer.element));
    }
  });
  return std::gcd(unit, function.dimensions[dim].tile);
}

}  // namespace

void plan_balance(ir::Function& function, const lang::Directives& schedule) {
  const auto& [name, location] = std::pair(schedule.balance->value.dim, schedule.balance->location);
  const auto dimension = std::ranges::find(function.dimensions, name, &ir::Dimension::name);
  const auto dim = static_cast<int>(dimension - function.dimensions.begin());
  if (!dimension->on_grid)
    fail_at(location, "dimension {} is not spread over workgroups, so it cannot be balanced", name);
  if (dimension->tile == 0 || dimension->size % dimension->tile == 0) return;
  if (const std::optional<std::string> obstacle = obstacle_to(function, schedule, dim))
    return function.note(location, fmt::format("{} is not balanced, because {}", name, *obstacle));

  const std::int64_t unit = unit_of(function, dim);
  const Expr size = index::max(dimension->size, 1), tiles = index::ceil_div(size, dimension->tile);
  const Expr rounded_up = index::ceil_div(size, unit) + tiles - 1;
  if (size.is_constant()) {
    function.balance = {dim, rounded_up / tiles.constant() * unit};
    return;
  }
  const ir::ValueId units = function.add_value({Scalar::i32}, {1, dimension->tile / unit});
  function.parameters.push_back(
      {.kind = ir::Parameter::Kind::quotient, .value = units, .numerator = rounded_up, .denominator = tiles});
  function.balance = {dim, function.symbol(units) * unit};
}

void guard_shares(ir::Function& function) {
  const Expr place = ir::local_positions(function)[function.balance->dim];
  ir::walk(function.body, [&](ir::Op& op) {
    if (const std::optional<Expr> share = share_of(function, op)) op.guards.push_back(*share - 1 - place);
  });
}

std::optional<Expr> share_of(const ir::Function& function, const ir::Op& access) {
  if (!function.balance || !std::holds_alternative<ir::Access>(access.attribute)) return std::nullopt;
  const auto& [dim, share] = *function.balance;
  if (!function.type(access.code == Opcode::load ? access.result() : access.operands.back()).has_dim(dim))
    return std::nullopt;
  return share - piece_of(function, access.get<ir::Access>().piece).at(dim) * function.dimensions[dim].tile;
}

}  // namespace swell::passes
