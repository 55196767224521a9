#include "passes/plan_copies.h"

#include <fmt/core.h>

#include <algorithm>

#include "index/condition.h"

namespace swell::passes {
namespace {

/// The largest piece of the box that is one run of memory in both the buffer and a dense array.
std::vector<std::int64_t> contiguous_piece(const ir::Buffer& buffer, const Box& box) {
  std::vector<std::int64_t> piece(box.extents.size(), 1);
  const std::vector<std::size_t> order = array_order(buffer);
  std::int64_t run = 1;
  for (auto axis = order.rbegin(); axis != order.rend() && buffer.strides[*axis] == run; ++axis) {
    piece[*axis] = box.extents[*axis];
    run *= piece[*axis];
  }
  return piece;
}

std::vector<bool> axes_inside(const ir::Buffer& buffer, const Box& box, std::span<const Expr> facts) {
  std::vector<bool> inside;
  for (std::size_t axis = 0; axis < box.origin.size(); ++axis) {
    const Expr room = buffer.shape[axis] - box.origin[axis] - (box.extents[axis] - 1) * box.steps[axis] - 1;
    inside.push_back(index::proves(box.origin[axis], facts) && index::proves(room, facts));
  }
  return inside;
}

/// One copy, in which every lane of the workgroup takes part with each instruction.
std::variant<std::vector<ir::Op>, Obstacle> plan_lane_copy(const ir::Function& function, const Box& box,
                                                           const ir::Type& type, std::span<const Expr> facts,
                                                           const target::CopyEngine& engine) {
  const ir::Buffer& buffer = function.buffers[box.buffer];
  const std::size_t inner = array_order(buffer).back();
  const std::int64_t threads = std::int64_t{function.grid.waves} * function.grid.lanes;
  for (const int lane_bytes : engine.lane_bytes) {
    // A lane's bytes must be all inside a row or all outside.
    const auto fits = [&](const Expr& elements) {
      return elements * byte_size(type.element) % lane_bytes == 0;
    };
    const bool wastes = type.bytes() < threads * lane_bytes && lane_bytes != engine.lane_bytes.back();
    if (wastes || !fits(buffer.shape[inner]) || !fits(box.origin[inner]) || !fits(box.extents[inner]))
      continue;
    const auto instructions =
        static_cast<int>((type.bytes() + threads * lane_bytes - 1) / (threads * lane_bytes));
    ir::Op copy{.indices = box.origin,
                .attribute = ir::Copy{box.buffer, box.extents, false, false, lane_bytes, instructions,
                                      axes_inside(buffer, box, facts), box.steps}};
    copy.indices.emplace_back(0);
    return std::vector{copy};
  }
  return fmt::format("its rows are not known to be multiples of {} bytes", engine.lane_bytes.back());
}

/// Cuts a copy that starts `offset` along the box's balanced axis to the share. One that lies past it has a
/// guard that says so, which only a write needs.
void shorten(ir::Op& op, const ir::Shortening& share, const Expr& offset) {
  auto& copy = op.get<ir::Copy>();
  const Expr left = share.extent - offset;
  const Expr extent = index::max(index::min(left, copy.box[share.axis]), 1);
  if (extent != copy.box[share.axis]) copy.shortening = {share.axis, extent};
  if (left.range().low < 1) op.guards.push_back(left - 1);
}

}  // namespace

std::variant<std::vector<ir::Op>, Obstacle> plan_copies(const ir::Function& function, const Box& box,
                                                        const ir::Type& type, const Sharing& sharing,
                                                        std::span<const Expr> facts,
                                                        const target::CopyEngine& engine) {
  if (engine.is_counted()) return plan_lane_copy(function, box, type, facts, engine);
  const ir::Buffer& buffer = function.buffers[box.buffer];
  const std::vector<std::size_t> order = array_order(buffer);
  const int swizzle_bytes = type.layout.swizzle_bytes, element_bytes = byte_size(type.element);
  const bool contiguous = swizzle_bytes == 0 && !buffer.written && whole_axes(buffer, box) >= 1 &&
                          std::ranges::max(box.steps) == 1 &&
                          std::ranges::all_of(axes_inside(buffer, box, facts), std::identity());
  std::vector<std::int64_t> piece = contiguous ? contiguous_piece(buffer, box) : box.extents;
  if (swizzle_bytes != 0) piece[order.back()] = swizzle_bytes / element_bytes;
  // Only a piece's outermost axis can be cut further and leave it in one run of the array.
  const auto outermost = std::ranges::find_if(order, [&](std::size_t axis) { return piece[axis] > 1; });
  const std::size_t cut = outermost == order.end() ? order.back() : *outermost;
  while (!contiguous && piece[cut] * box.steps[cut] > engine.max_box_extent * sharing.workgroups &&
         piece[cut] % 2 == 0)
    piece[cut] /= 2;
  std::vector<std::int64_t> share = piece;
  share[cut] /= sharing.workgroups;
  const auto is_too_long = [&](std::size_t axis) {
    return share[axis] * box.steps[axis] > engine.max_box_extent;
  };
  if (!contiguous && std::ranges::any_of(order, is_too_long)) {
    return fmt::format("its tile has more than {} elements along an axis", engine.max_box_extent);
  }
  const std::int64_t alignment = std::max(engine.shared_alignment_bytes, swizzle_bytes * kSwizzleRows);
  if (piece[cut] % sharing.workgroups != 0 ||
      (share != box.extents && product(share) * element_bytes % alignment != 0)) {
    return fmt::format("its tile cannot be cut into copies of whole {} bytes", alignment);
  }
  const bool can_shorten =
      box.share && box.share->axis == cut && cut != order.back() && !contiguous && sharing.workgroups == 1;
  if (buffer.written && !can_shorten && box.share) return "its copies cannot end where the tile's share does";
  std::vector<ir::Op> copies;
  for (std::int64_t number = 0; number < box.elements() / product(piece); ++number) {
    ir::Op copy{.indices = box.origin,
                .attribute = ir::Copy{.buffer = box.buffer,
                                      .box = share,
                                      .contiguous = contiguous,
                                      .multicast = sharing.workgroups > 1,
                                      .steps = box.steps,
                                      .shared_axis = cut}};
    std::vector<Expr> local(order.size());
    std::int64_t rest = number;
    for (std::size_t position = order.size(); position-- > 0;) {
      const std::size_t axis = order[position];
      local[position] = rest % (box.extents[axis] / piece[axis]) * piece[axis] +
                        (axis == cut ? sharing.rank * share[axis] : 0);
      rest /= box.extents[axis] / piece[axis];
      copy.indices[axis] = copy.indices[axis] + local[position] * box.steps[axis];
    }
    copy.indices.push_back(
        layout::offset_of(type.layout, type.axes, array_coordinates(buffer, box, type, local)));
    if (can_shorten) shorten(copy, *box.share, copy.indices[cut] - box.origin[cut]);
    copies.push_back(std::move(copy));
  }
  return copies;
}

}  // namespace swell::passes
