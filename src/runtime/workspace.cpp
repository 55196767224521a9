#include "runtime/workspace.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/views.h"
#include "support/error.h"

namespace swell::runtime {
namespace {

using Use = ir::Buffer::Use;

bool is_workspace(const ir::Buffer& buffer) {
  return buffer.use == Use::partial_sums || buffer.use == Use::counters;
}

std::int64_t elements_of(const ir::Function& function, const Call& call, const ir::Buffer& workspace) {
  return evaluate(function, call.launch, workspace.shape.front());
}

/// Sizes and strides in bytes, by ascending stride.
using Axes = std::vector<std::pair<std::int64_t, std::int64_t>>;

void visit_rows(Rows rows, std::span<const Axes::value_type> outer,
                const std::function<void(const Rows&)>& visit) {
  if (outer.empty()) return visit(rows);
  const auto [stride, size] = outer.back();
  std::byte* const first = rows.first;
  for (std::int64_t i = 0; i < size; ++i) {
    rows.first = first + i * stride;
    visit_rows(rows, outer.first(outer.size() - 1), visit);
  }
}

}  // namespace

bool needs_preparation(const ir::Function& function) {
  return std::ranges::any_of(function.buffers,
                             [](const ir::Buffer& buffer) { return buffer.zeroed || is_workspace(buffer); });
}

WorkspaceSize workspace_size(const ir::Function& function, const Call& call) {
  WorkspaceSize size;
  for (const ir::Buffer& buffer : function.buffers) {
    if (!is_workspace(buffer)) continue;
    (buffer.use == Use::counters ? size.counter_bytes : size.sum_bytes) =
        elements_of(function, call, buffer) * byte_size(buffer.element);
  }
  return size;
}

void set_workspace(const ir::Function& function, Call& call, void* sums, void* counters) {
  for (std::size_t i = 0; i < function.parameters.size(); ++i) {
    const ir::Parameter& parameter = function.parameters[i];
    if (parameter.kind != ir::Parameter::Kind::address) continue;
    const ir::Buffer& buffer = function.buffers[parameter.subject];
    if (!is_workspace(buffer)) continue;
    ArrayView& view = call.launch.buffers[parameter.subject];
    view.data = buffer.use == Use::counters ? counters : sums;
    view.shape = {elements_of(function, call, buffer)};
    call.launch.parameters[i] = std::bit_cast<std::int64_t>(view.data);
  }
}

void for_rows_to_zero(const ir::Function& function, const Call& call,
                      const std::function<void(const Rows&)>& visit) {
  for (std::size_t i = 0; i < function.buffers.size(); ++i) {
    const ArrayView& view = call.launch.buffers[i];
    if (!function.buffers[i].zeroed || is_empty(view)) continue;
    Axes axes;
    for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
      if (view.shape[axis] > 1)
        axes.emplace_back(view.strides[axis] * byte_size(view.type), view.shape[axis]);
    }
    std::ranges::sort(axes);
    Rows rows{static_cast<std::byte*>(view.data), byte_size(view.type)};
    auto axis = axes.begin();
    for (; axis != axes.end() && axis->first == rows.bytes; ++axis) rows.bytes *= axis->second;
    if (axis != axes.end()) std::tie(rows.pitch_bytes, rows.count) = *axis++;
    visit_rows(rows, {axis, axes.end()}, visit);
  }
}

void run_prepared_on_host(const ir::Function& function, Call call,
                          const std::function<void(const Call&)>& launch) {
  for_rows_to_zero(function, call, [](const Rows& rows) {
    for (std::int64_t row = 0; row < rows.count; ++row)
      std::memset(rows.first + row * rows.pitch_bytes, 0, rows.bytes);
  });
  const WorkspaceSize size = workspace_size(function, call);
  // A sum that is read before it is written shows as NaN.
  std::vector<std::byte> sums(size.sum_bytes, std::byte{0xFF}), counters(size.counter_bytes);
  set_workspace(function, call, sums.data(), counters.data());
  launch(call);
  if (std::ranges::count(counters, std::byte{0}) != std::ssize(counters))
    fault_at({}, "the kernel '{}' left a counter of its workspace above zero", function.name);
}

}  // namespace swell::runtime
