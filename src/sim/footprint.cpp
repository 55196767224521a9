#include "sim/footprint.h"

#include <algorithm>
#include <bit>

namespace swell::sim {

Footprint::Footprint(const ArrayView& view)
    : begin_(std::bit_cast<std::int64_t>(view.data)), end_(begin_), run_bytes_(byte_size(view.type)) {
  if (std::ranges::find(view.shape, 0) != view.shape.end()) return;
  std::vector<Axis> axes;
  for (std::size_t i = 0; i < view.shape.size(); ++i) {
    if (view.shape[i] == 1) continue;
    const std::int64_t stride_bytes = view.strides[i] * byte_size(view.type);
    if (stride_bytes < 0) begin_ += stride_bytes * (view.shape[i] - 1);
    axes.push_back({view.shape[i], std::abs(stride_bytes), 0});
  }
  std::ranges::sort(axes, {}, &Axis::stride_bytes);
  std::int64_t span_bytes = run_bytes_;
  for (const Axis& axis : axes) {
    const bool extends_run = axis.stride_bytes <= run_bytes_;
    if (!extends_run) axes_.insert(axes_.begin(), {axis.size, axis.stride_bytes, span_bytes});
    span_bytes += axis.stride_bytes * (axis.size - 1);
    if (extends_run) run_bytes_ = span_bytes;
  }
  end_ = begin_ + span_bytes;
}

bool Footprint::contains(std::int64_t address, std::int64_t bytes) const {
  if (address < begin_ || address > end_ - bytes) return false;
  for (const std::int64_t end = address + bytes; address < end;) {
    const std::int64_t run = run_from(0, address - begin_);
    if (run == 0) return false;
    address += run;
  }
  return true;
}

bool Footprint::may_overlap(const Footprint& other) const {
  return begin_ < other.end_ && other.begin_ < end_;
}

std::uint64_t Footprint::distance_to(std::uint64_t address) const {
  const std::uint64_t begin = begin_, end = end_;
  if (address < begin) return begin - address;
  return address < end ? 0 : address - end + 1;
}

std::int64_t Footprint::run_from(std::size_t axis, std::int64_t offset) const {
  if (axis == axes_.size()) return std::max<std::int64_t>(run_bytes_ - offset, 0);
  const auto [size, stride_bytes, inner_bytes] = axes_[axis];
  // More than one position can reach the offset only where axes interleave.
  for (std::int64_t position = std::min(offset / stride_bytes, size - 1);
       position >= 0 && offset - position * stride_bytes < inner_bytes; --position) {
    if (const std::int64_t run = run_from(axis + 1, offset - position * stride_bytes)) return run;
  }
  return 0;
}

}  // namespace swell::sim
