// Copies as direct loads, and reads that transpose.
#include <algorithm>

#include "backend/amd/lower.h"
#include "index/condition.h"
#include "passes/box.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;
using ir::ValueId;
using layout::Level;
using passes::ThreadBuilder;

/// The offset, before the swizzle, of what lies at `offset`. A direct load writes in the order of the lanes,
/// so it is the global side that has to be swizzled.
Expr unswizzled(ThreadBuilder& builder, const Expr& offset, int swizzle_bytes, int lane_bytes) {
  if (swizzle_bytes == 0) return offset;
  const int per_row = swizzle_bytes / lane_bytes;
  const ValueId place = builder.index(offset / lane_bytes % per_row);
  const ValueId flip = builder.index(offset / 128 % (swizzle_bytes / 16) * (16 / lane_bytes));
  const ValueId moved = builder.add({Opcode::bit_xor, {place, flip}}, {Scalar::i32}, {0, per_row - 1});
  return offset / swizzle_bytes * swizzle_bytes + builder.function().symbol(moved) * lane_bytes;
}

/// The coordinates, by axis of the array, of the element at `offset`.
std::vector<Expr> coordinates_at(const ir::Type& array, const Expr& offset) {
  std::vector<Expr> coordinates(array.axes.size());
  std::int64_t place = 1;
  for (const layout::Digit& digit : array.layout.digits) {
    Expr& coordinate =
        coordinates[std::ranges::find(array.axes, digit.dim, &ir::Axis::dim) - array.axes.begin()];
    coordinate = coordinate + offset / place % digit.count * digit.stride;
    place *= digit.count;
  }
  return coordinates;
}

// CDNA4 ISA, `ds_read_b64_tr_b16`: 16 lanes read 4 rows of 16 elements, 4 each, and each receives a column.
constexpr int kGroupLanes = 16, kRun = 4;

/// The lane's address for the registers from `first` on, if its four elements along `across` lie together.
std::optional<Expr> transposing_address(ThreadBuilder& builder, const ir::Op& load, const ir::Type& tile,
                                        std::int64_t first, int across, int down) {
  std::map<int, Expr> corner;
  for (const ir::Axis& axis : tile.axes) {
    corner[axis.dim] = builder.coordinate(tile.layout, Level::wave, axis.dim) +
                       builder.coordinate(tile.layout, Level::lane, axis.dim) +
                       layout::coordinate(tile.layout, Level::registers, first, axis.dim);
  }
  const std::int64_t lanes = std::ranges::find(tile.layout.digits, Level::lane, &layout::Digit::level)->count;
  corner[across] = corner[across] - builder.digit(Level::lane, 1, lanes) +
                   builder.digit(Level::lane, kGroupLanes, lanes / kGroupLanes) * kGroupLanes +
                   builder.digit(Level::lane, 1, kRun) * kRun;
  corner[down] = corner[down] + builder.digit(Level::lane, kRun, kRun);
  return builder.row_address(load, corner, across, kRun);
}

}  // namespace

void lower_copy(ThreadBuilder& builder, const ir::Op& op, const Expr& slot) {
  const ir::Function& function = builder.function();
  const auto& copy = op.get<ir::Copy>();
  const ir::Buffer& buffer = function.buffers[copy.buffer];
  const ir::Type array = function.type(op.operands.front());
  const std::vector<std::size_t> order = passes::array_order(buffer);
  const std::int64_t wave_bytes = std::int64_t{function.grid.lanes} * copy.lane_bytes;
  // Where the next piece follows in global memory too, one wave takes both: they then differ by an immediate.
  const auto distances_at = [&](const Expr& offset_bytes) {
    std::vector<Expr> distances = passes::box_coordinates(
        buffer, copy.box, array, coordinates_at(array, offset_bytes / byte_size(array.element)));
    for (std::size_t axis = 0; axis < distances.size(); ++axis)
      distances[axis] = distances[axis] * copy.steps[axis];
    return distances;
  };
  Expr next;
  for (std::size_t axis = 0; const Expr& distance : distances_at(wave_bytes))
    next = next + distance * buffer.strides[axis++] * byte_size(array.element);
  const bool in_runs =
      next == wave_bytes && array.bytes() == wave_bytes * function.grid.waves * copy.instructions;
  for (std::int64_t instruction = 0; instruction < copy.instructions; ++instruction) {
    const Expr start = (in_runs ? builder.wave() * copy.instructions + instruction
                                : builder.wave() + instruction * function.grid.waves) *
                       wave_bytes,
               offset = start + builder.lane() * copy.lane_bytes;
    const std::vector<Expr> local =
        distances_at(unswizzled(builder, offset, array.layout.swizzle_bytes, copy.lane_bytes));
    // An element that is wider than a lane's share is copied in parts.
    const Expr part = copy.lane_bytes < byte_size(array.element) ? offset % byte_size(array.element) : Expr();
    std::vector<Expr> indices = builder.at(op.indices), guards = builder.at(op.guards);
    guards.push_back(array.bytes() - 1 - offset);
    for (const std::size_t axis : order) {
      indices[axis] = indices[axis] + local[axis];
      if (!copy.inside[axis])
        guards.insert(guards.end(), {indices[axis], buffer.shape[axis] - 1 - indices[axis]});
    }
    builder.add({Opcode::direct_load,
                 {},
                 {builder.global_address(copy.buffer, indices) + part,
                  builder.array_address(op.operands.front(), slot) + start},
                 ir::Access{.buffer = copy.buffer, .lane_bytes = copy.lane_bytes},
                 index::simplify_conditions(guards)});
  }
}

bool lower_transposed_load(ThreadBuilder& builder, const ir::Op& op) {
  const ir::Type tile = builder.function().type(op.result());
  const auto& access = op.get<ir::Access>();
  if (access.buffer != ir::kSharedMemory || access.is_volatile || byte_size(tile.element) != 2 ||
      op.mask != ir::kNoValue || !op.guards.empty() || tile.axes.empty()) {
    return false;
  }
  const layout::Digit run = tile.layout.digits.front(),
                      lanes = *std::ranges::find(tile.layout.digits, Level::lane, &layout::Digit::level);
  if (run.level != Level::registers || run.stride != 1 || run.count % kRun != 0 || lanes.dim < 0 ||
      lanes.dim == run.dim || lanes.stride != 1 || lanes.count % kGroupLanes != 0) {
    return false;
  }
  std::vector<Expr> addresses;
  for (std::int64_t first = 0; first < layout::count(tile.layout, Level::registers); first += kRun) {
    const std::optional<Expr> address = transposing_address(builder, op, tile, first, lanes.dim, run.dim);
    if (!address) return false;
    addresses.push_back(*address);
  }
  const ir::Access transposed{
      .swizzle_bytes = builder.function().type(op.operands.front()).layout.swizzle_bytes, .transposed = true};
  std::vector<ValueId> pairs;
  for (const Expr& address : addresses) {
    const ValueId words =
        builder.add({Opcode::load, {}, {address}, transposed}, ir::vector_of(Scalar::u32, 2));
    for (const std::uint64_t position : {0, 1}) {
      const ValueId word = builder.add({Opcode::extract, {words}, {}, ir::Bits{position}}, {Scalar::u32});
      pairs.push_back(builder.add({Opcode::bitcast, {word}}, ir::vector_of(tile.element, 2)));
    }
  }
  builder.define(op.result(), std::move(pairs));
  return true;
}

}  // namespace swell::backend::amd
