#include "passes/thread_builder.h"

#include <algorithm>

namespace swell::passes {

using ir::Layout;
using ir::Opcode;
using ir::ValueId;
using layout::Level;

ThreadBuilder::ThreadBuilder(ir::Function& function, const ir::Block& distributed,
                             std::vector<ir::Op>& prelude)
    : ir::Builder(function, prelude), prelude_(&prelude), placements_(placements_of(distributed)) {
  lane_ = hardware(ir::Hardware::lane, function.grid.lanes);
  wave_ = hardware(ir::Hardware::wave, function.grid.all_waves());
  if (const ir::Grid& grid = function.grid; grid.teams > 1) {
    team_ = opaque(wave_ / grid.waves, {0, (grid.all_waves() - 1) / grid.waves});
    wave_ = opaque(wave_ % grid.waves, {0, grid.waves - 1});
  }
  ir::walk(distributed, [&](const ir::Op& op) {
    if (op.code == Opcode::iota) iota_dims_[op.result()] = op.get<ir::Along>().dim;
  });
}

ValueId ThreadBuilder::element(ValueId tile, std::int64_t number) {
  const auto found = parts_.find(tile);
  if (found == parts_.end()) return tile;  // A parameter.
  const ir::Type part = function().type(found->second.front());
  const ValueId holder = found->second[number / part.width];
  if (part.width == 1) return holder;
  return add({Opcode::extract, {holder}, {}, ir::Bits{static_cast<std::uint64_t>(number % part.width)}},
             {part.element});
}

ValueId ThreadBuilder::vector(ValueId tile, std::int64_t first, int width) {
  if (width == 1) return element(tile, first);
  const std::vector<ValueId>& parts = parts_.at(tile);
  if (function().type(parts.front()).width == width && first % width == 0) return parts[first / width];
  ir::Op pack{Opcode::pack};
  for (int i = 0; i < width; ++i) pack.operands.push_back(element(tile, first + i));
  return add(std::move(pack), ir::vector_of(function().type(tile).element, width));
}

ValueId ThreadBuilder::packed_words(ValueId tile, std::int64_t first, int words) {
  ir::Op pack{Opcode::pack};
  const bool bytes = byte_size(function().type(tile).element) == 1;
  for (std::int64_t i = 0; i < words; ++i) {
    ir::Op word{bytes ? Opcode::pack : Opcode::bitcast};
    for (int byte = 0; bytes && byte < 4; ++byte)
      word.operands.push_back(element(tile, first + 4 * i + byte));
    if (!bytes) word.operands = {vector(tile, first + 2 * i, 2)};
    pack.operands.push_back(add(std::move(word), {Scalar::u32}));
  }
  return add(std::move(pack), ir::vector_of(Scalar::u32, words));
}

ValueId ThreadBuilder::element_for(ValueId tile, const Layout& whole, std::int64_t number) {
  std::int64_t own = 0, place = 1;
  for (const layout::Digit& digit : function().type(tile).layout.digits) {
    if (digit.level != Level::registers) continue;
    own +=
        layout::coordinate(whole, Level::registers, number, digit.dim) / digit.stride % digit.count * place;
    place *= digit.count;
  }
  return element(tile, own);
}

Expr ThreadBuilder::at(const Expr& expr, const Layout& whole, std::int64_t number) {
  return index::substitute(expr, [&](const index::Atom& symbol) -> std::optional<Expr> {
    const auto value = static_cast<ValueId>(symbol.number);
    if (const auto iota = iota_dims_.find(value); iota != iota_dims_.end()) {
      const int dim = iota->second;
      return coordinate(whole, Level::wave, dim) + coordinate(whole, Level::lane, dim) +
             layout::coordinate(whole, Level::registers, number, dim);
    }
    return parts_.contains(value) ? std::optional(function().symbol(element_for(value, whole, number)))
                                  : std::nullopt;
  });
}

std::vector<Expr> ThreadBuilder::at(const std::vector<Expr>& exprs, const Layout& whole,
                                    std::int64_t number) {
  std::vector<Expr> lowered;
  lowered.reserve(exprs.size());
  for (const Expr& expr : exprs) lowered.push_back(at(expr, whole, number));
  return lowered;
}

std::optional<Expr> ThreadBuilder::at_coordinates(const Expr& expr, const std::map<int, Expr>& coordinates) {
  const auto is_other_tile = [&](int symbol) {
    return !function().type(symbol).is_scalar() &&
           !(iota_dims_.contains(symbol) && coordinates.contains(iota_dims_.at(symbol)));
  };
  if (index::mentions(expr, is_other_tile)) return std::nullopt;
  return index::substitute(expr, [&](const index::Atom& symbol) {
    const auto value = static_cast<ValueId>(symbol.number);
    return iota_dims_.contains(value) ? coordinates.at(iota_dims_.at(value))
                                      : function().symbol(element(value, 0));
  });
}

Expr ThreadBuilder::digit(Level level, std::int64_t divisor, std::int64_t count) {
  const auto [entry, is_new] = digits_.try_emplace({level, divisor, count});
  if (is_new) {
    entry->second = ir::Builder(function(), *prelude_)
                        .opaque((level == Level::lane ? lane_ : wave_) / divisor % count, {0, count - 1});
  }
  return entry->second;
}

Expr ThreadBuilder::coordinate(const Layout& layout, Level level, int dim) {
  Expr sum;
  std::int64_t divisor = 1;
  for (const layout::Digit& each : layout.digits) {
    if (each.level != level) continue;
    if (each.dim == dim)
      sum = sum + digit(level, divisor, each.count) * (dim == layout::kCopy ? 1 : each.stride);
    divisor *= each.count;
  }
  return sum;
}

std::vector<Expr> ThreadBuilder::first_copy(const Layout& layout) {
  if (layout.empty()) return {-lane_, -wave_};
  return {-coordinate(layout, Level::lane, layout::kCopy), -coordinate(layout, Level::wave, layout::kCopy)};
}

Expr ThreadBuilder::global_address(int buffer, std::span<const Expr> indices) const {
  const ir::Buffer& array = function().buffers[buffer];
  Expr offset;
  for (std::size_t axis = 0; axis < array.strides.size(); ++axis)
    offset = offset + indices[axis] * array.strides[axis];
  return function().address_of(buffer) + offset * byte_size(array.element);
}

Expr ThreadBuilder::array_address(ValueId array, const Expr& slot) const {
  const ir::Placement& placement = placements_.at(array);
  return slot * placement.pitch_bytes + placement.offset_bytes;
}

Expr ThreadBuilder::shared_address(ValueId array, std::span<const Expr> indices) const {
  const ir::Type& type = function().type(array);
  const int ring = ring_of(array);
  return array_address(array, ring < 0 ? team_ : function().symbol(cursors[ring])) +
         layout::offset_of(type.layout, type.axes, indices) * byte_size(type.element);
}

std::optional<Expr> ThreadBuilder::row_address(const ir::Op& access, std::map<int, Expr> coordinates, int dim,
                                               int count) {
  const std::int64_t bytes = byte_size(function().type(access.operands.front()).element);
  std::optional<Expr> first;
  for (int step = 0; step < count; ++step, coordinates[dim] = coordinates[dim] + 1) {
    std::vector<Expr> indices;
    for (const Expr& index : access.indices) {
      const std::optional<Expr> known = at_coordinates(index, coordinates);
      if (!known) return std::nullopt;
      indices.push_back(*known);
    }
    const Expr address = shared_address(access.operands.front(), indices);
    if (!first) first = address;
    if (address - *first != bytes * step || first->known_divisor() % (bytes * count) != 0)
      return std::nullopt;
  }
  return first;
}

}  // namespace swell::passes
