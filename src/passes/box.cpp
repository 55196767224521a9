#include "passes/box.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "index/condition.h"
#include "ir/walk.h"
#include "passes/balance_tiles.h"

namespace swell::passes {
namespace {

constexpr int kWidestPanelBytes = 128, kNarrowestPanelBytes = 32;
// Of `elementStrides` and `boxDim` in cuTensorMapEncodeTiled.
constexpr int kLongestStep = 8, kLongestRow = 256;
/// A column's neighbours take up to 16 times its room, which must not crowd out the other tiles.
constexpr int kLongestColumn = 512;

std::optional<Obstacle> check_buffer(const ir::Buffer& buffer, const target::CopyEngine& engine) {
  if (buffer.shape.empty() || std::ssize(buffer.shape) > engine.max_rank) {
    return fmt::format("it has {} axes", buffer.shape.size());
  }
  if (engine.is_counted() && !buffer.small)
    return fmt::format("it may span {} bytes or more", ir::kSmallBufferBytes);
  const int alignment = engine.global_alignment_bytes;
  if (buffer.alignment_bytes < alignment)
    return fmt::format("it is not known to be aligned to {} bytes", alignment);
  const std::size_t inner = array_order(buffer).back();
  if (buffer.strides[inner] != 1) return "none of its strides is known to be 1";
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    if (axis != inner && buffer.strides[axis] * byte_size(buffer.element) % alignment != 0) {
      return fmt::format("the stride of its axis {} is not known to be a multiple of {} bytes", axis,
                         alignment);
    }
  }
  return std::nullopt;
}

/// A read may go past the tile's share, and a write's copy is cut to it.
bool only_bounds_buffer(const ir::Function& function, const ir::Op& access, std::span<const Expr> iotas) {
  const ir::Buffer& buffer = function.buffers[access.get<ir::Access>().buffer];
  std::vector<Expr> bounds = access.indices;
  if (const std::optional<Expr> share = share_of(function, access))
    bounds.push_back(*share - 1 - iotas[function.balance->dim]);
  for (std::size_t axis = 0; axis < buffer.shape.size(); ++axis) {
    bounds.push_back(buffer.shape[axis] - 1 - access.indices[axis]);
  }
  return std::ranges::all_of(access.guards, [&](const Expr& guard) { return index::proves(guard, bounds); });
}

/// Where `access` lies in the box, in the order of the array's axes.
std::vector<Expr> places_in(const ir::Buffer& buffer, const Box& box, const ir::Op& access) {
  std::vector<Expr> places;
  for (const std::size_t axis : array_order(buffer))
    places.push_back((access.indices[axis] - box.origin[axis]) / box.steps[axis]);
  return places;
}

/// Gives a run of axes that ends at `last`, and whose places are the digits of one dimension, to that
/// dimension.
void name_axes(const ir::Function& function, std::span<const Expr> places, std::span<const Expr> iotas,
               std::size_t last, ir::Type& type) {
  // A row is swizzled in panels, and so stays an axis of its own.
  const std::size_t earliest = last + 1 == places.size() ? last : 0;
  for (int dim = 0; dim < std::ssize(iotas); ++dim) {
    std::int64_t count = 1;
    for (std::size_t first = last + 1; first-- > earliest && !type.has_dim(dim);) {
      const ir::Axis axis = type.axes[first];
      if (axis.dim >= 0 || places[first] != iotas[dim] / count % axis.extent) break;
      count *= axis.extent;
      if (count != function.dimensions[dim].tile) continue;
      for (std::size_t position = first; position < last; ++position) type.axes[position].extent = 1;
      type.axes[last] = {dim, count};
      return;
    }
  }
}

}  // namespace

std::int64_t Box::elements() const { return product(extents); }

std::int64_t product(const std::vector<std::int64_t>& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

std::size_t whole_axes(const ir::Buffer& buffer, const Box& box) {
  const std::vector<std::size_t> order = array_order(buffer);
  const auto partial = std::find_if(order.rbegin(), order.rend(), [&](std::size_t axis) {
    return box.origin[axis] != 0 || buffer.shape[axis] != box.extents[axis] || box.steps[axis] != 1;
  });
  return partial - order.rbegin();
}

std::vector<Expr> array_coordinates(const ir::Buffer& buffer, const Box& box, const ir::Type& array,
                                    std::vector<Expr> places) {
  const std::vector<std::size_t> order = array_order(buffer);
  for (std::size_t position = 0; position + 1 < order.size(); ++position) {
    if (array.axes[position].extent != 1) continue;
    places[position + 1] =
        places[position + 1] + std::exchange(places[position], 0) * box.extents[order[position + 1]];
  }
  return places;
}

std::vector<std::size_t> array_order(const ir::Buffer& buffer) {
  std::vector<std::size_t> order(buffer.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](std::size_t axis) { return buffer.strides[axis] != 1; });
  return order;
}

std::variant<Box, Obstacle> box_of(const ir::Function& function, const ir::Op& access,
                                   std::span<const Expr> iotas, const target::CopyEngine& engine) {
  Box box{access.get<ir::Access>().buffer};
  const ir::Buffer& buffer = function.buffers[box.buffer];
  if (access.get<ir::Access>().is_volatile) return "the access is volatile";
  if (std::optional<Obstacle> obstacle = check_buffer(buffer, engine)) return *obstacle;
  if (access.mask != ir::kNoValue || !only_bounds_buffer(function, access, iotas))
    return "the access has a mask of its own";
  const auto is_tile = [&](int symbol) { return !function.type(symbol).is_scalar(); };
  const auto is_not_iota = [&](int symbol) {
    return std::ranges::find(iotas, symbol, &Expr::as_symbol) == iotas.end();
  };
  const std::size_t inner = array_order(buffer).back();
  for (const Expr& index : access.indices) {
    const auto [local, start] = index::split(index, is_tile);
    if (index::mentions(local, is_not_iota))
      return "its indices are gathered, or its tiles straddle the layout's blocks";
    const index::Range range = local.range();
    const std::int64_t apart = local.known_divisor();
    const bool skips = access.code == ir::Opcode::load && box.origin.size() != inner && apart > 1 &&
                       apart <= kLongestStep && range.low % apart == 0;
    box.origin.push_back(start + range.low);
    box.steps.push_back(skips ? apart : 1);
    box.extents.push_back((range.high - range.low) / box.steps.back() + 1);
    // An origin just past 2^31 wraps to a negative one, which is outside the buffer too.
    if (!box.origin.back().range().within(
            {index::kInt32Range.low, 2 * index::kInt32Range.high - range.high})) {
      return "its position may not fit 32 bits";
    }
  }
  const std::int64_t unit = std::max(1, engine.global_alignment_bytes / byte_size(buffer.element));
  const Expr skew = box.origin[inner] % unit;
  // Lanes that copy words can serve a tile that starts anywhere in one. A single column, as of a step's
  // scales, can come with its neighbours on any chip.
  if (!skew.is_constant() && box.extents[inner] != 1 &&
      !(engine.is_counted() && (box.origin[inner] - skew) % unit == 0))
    return fmt::format("its tiles are not known to start at multiples of {} bytes",
                       engine.global_alignment_bytes);
  box.origin[inner] = box.origin[inner] / unit * unit;
  const bool is_column = box.extents[inner] == 1 && unit > 1;
  box.extents[inner] = (box.extents[inner] + skew.range().high + unit - 1) / unit * unit;
  if (is_column && box.elements() / box.extents[inner] > kLongestColumn)
    return fmt::format("it takes single elements from more than {} of its rows", kLongestColumn);
  const std::optional<Expr> share = share_of(function, access);
  for (std::size_t axis = 0; share && axis < box.origin.size(); ++axis) {
    if (access.indices[axis] - box.origin[axis] == iotas[function.balance->dim]) box.share = {axis, *share};
  }
  return box;
}

std::optional<Box> merge(const Box& a, const Box& b) {
  if (a.buffer != b.buffer || a.steps != b.steps) return std::nullopt;
  Box both = a;
  if (a.share != b.share || (a.share && a.origin[a.share->axis] != b.origin[a.share->axis]))
    both.share.reset();
  for (std::size_t axis = 0; axis < a.origin.size(); ++axis) {
    const std::optional<std::int64_t> shift = (b.origin[axis] - a.origin[axis]).as_constant();
    if (!shift || *shift % a.steps[axis] != 0) return std::nullopt;
    const std::int64_t places = *shift / a.steps[axis], low = std::min<std::int64_t>(0, places);
    both.origin[axis] = a.origin[axis] + low * a.steps[axis];
    both.extents[axis] = std::max(a.extents[axis], places + b.extents[axis]) - low;
    if (both.extents[axis] > a.extents[axis] + b.extents[axis]) return std::nullopt;
  }
  return both.elements() <= a.elements() + b.elements() ? std::optional(both) : std::nullopt;
}

std::vector<Expr> local_indices(const ir::Function& function, const Box& box, const ir::Type& array,
                                const ir::Op& access, std::span<const Expr> iotas) {
  const ir::Buffer& buffer = function.buffers[box.buffer];
  std::vector<Expr> indices = array_coordinates(buffer, box, array, places_in(buffer, box, access));
  // The algebra does not put three digits together again.
  const ir::Type own = array_type(function, box, access, iotas);
  for (std::size_t position = 0; own == array && position < indices.size(); ++position) {
    if (array.axes[position].dim >= 0) indices[position] = iotas[array.axes[position].dim];
  }
  return indices;
}

std::vector<Expr> box_coordinates(const ir::Buffer& buffer, std::span<const std::int64_t> extents,
                                  const ir::Type& array, std::span<const Expr> coordinates) {
  const std::vector<std::size_t> order = array_order(buffer);
  std::vector<Expr> places(order.size());
  Expr rest;
  std::int64_t count = 1;
  for (std::size_t position = order.size(); position-- > 0;) {
    if (count == 1) {
      rest = coordinates[position];
      count = array.axes[position].extent;
    }
    const std::int64_t extent = extents[order[position]];
    places[order[position]] = count == extent ? rest : rest % extent;
    rest = rest / extent;
    count /= extent;
  }
  return places;
}

ir::Type array_type(const ir::Function& function, const Box& box, const ir::Op& access,
                    std::span<const Expr> iotas) {
  const ir::Buffer& buffer = function.buffers[box.buffer];
  ir::Type type{.element = buffer.element, .kind = ir::Type::Kind::shared};
  for (const std::size_t axis : array_order(buffer))
    type.axes.push_back({ir::anonymous_dim(axis), box.extents[axis]});
  const std::vector<Expr> places = places_in(buffer, box, access);
  for (std::size_t last = 0; last < places.size(); ++last) {
    if (type.axes[last].extent > 1) name_axes(function, places, iotas, last, type);
  }
  const std::int64_t row = type.axes.back().extent;
  const auto panel_bytes = static_cast<int>(std::gcd(row * byte_size(type.element), kWidestPanelBytes));
  // Data that was packed in whole blocks is already in the order in which it is read.
  const bool packed = type.axes.back().dim < 0 &&
                      whole_axes(buffer, box) >= (row * byte_size(type.element) > kWidestPanelBytes ? 1 : 2);
  // The engine writes long rows out faster than it does the narrowest panels, and their pitch spreads over
  // banks.
  const bool leaves_whole = access.code == ir::Opcode::store && panel_bytes == kNarrowestPanelBytes &&
                            row * byte_size(type.element) > 2 * kWidestPanelBytes && row <= kLongestRow;
  const bool swizzles = !packed && !leaves_whole && panel_bytes >= kNarrowestPanelBytes &&
                        box.elements() / row % kSwizzleRows == 0;
  type.layout =
      swizzles ? layout::panels(type.axes, byte_size(type.element), panel_bytes) : layout::dense(type.axes);
  return type;
}

}  // namespace swell::passes
