#include "passes/resolve_conversions.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/layout_choice.h"
#include "passes/scratch.h"

namespace swell::passes {
namespace {

using ir::Layout;
using ir::Opcode;
using ir::ValueId;
using layout::Level;

/// The layout after the lanes of each wave have combined their partial results among themselves.
Layout combined_in_lanes(Layout layout) {
  std::int64_t stride = 1;
  for (layout::Digit& digit : layout.digits) {
    if (digit.dim != layout::kPartial) continue;
    digit = digit.level == Level::lane ? layout::Digit{digit.level, digit.count, layout::kCopy, 0}
                                       : layout::Digit{digit.level, digit.count, digit.dim,
                                                       std::exchange(stride, stride * digit.count)};
  }
  return layout::normalize(std::move(layout));
}

std::int64_t partial_count(const Layout& layout) {
  std::int64_t count = 1;
  for (const layout::Digit& digit : layout.digits) count *= digit.dim == layout::kPartial ? digit.count : 1;
  return count;
}

/// The bank conflicts of a wave that holds a tile in `held` and accesses it in a dense `array`.
int conflicts(const ir::Type& array, const Layout& held, const target::Target& target) {
  const int element_bytes = byte_size(array.element);
  std::vector<std::int64_t> offsets;
  for (int lane = 0; lane < target.lanes; ++lane) {
    std::int64_t offset = 0;
    for (const ir::Axis& axis : array.axes)
      offset = offset * axis.extent + layout::coordinate(held, Level::lane, lane, axis.dim);
    offsets.push_back(offset * element_bytes);
  }
  const auto run = std::ranges::find_if(held.digits, [&](const layout::Digit& digit) {
    return digit.level == Level::registers && digit.dim == array.axes.back().dim && digit.stride == 1;
  });
  const std::int64_t bytes = element_bytes * (run == held.digits.end() ? 1 : run->count);
  return layout::bank_conflicts(
      offsets, static_cast<int>(std::min<std::int64_t>(bytes, target.max_access_bytes)), target.shared_banks);
}

/// An array for each partial result of a tile, with the padding that spares most conflicts.
ir::Type scratch_type(const ir::Type& source, const Layout& reader, const target::Target& target) {
  ir::Type best{source.element, source.axes};
  best.axes.insert(best.axes.begin(), {layout::kPartial, partial_count(source.layout)});
  const auto cost = [&](const ir::Type& array) {
    return conflicts(array, source.layout, target) + conflicts(array, reader, target);
  };
  ir::Type padded = best;
  for (int step = 0; step < 2 && source.axes.size() > 1; ++step) {
    padded.axes.back().extent += target.max_access_bytes / byte_size(source.element);
    if (cost(padded) < cost(best)) best = padded;
  }
  best.layout = layout::dense(best.axes);
  return best;
}

ValueId cast_to(ir::Builder& builder, ValueId value, Scalar element) {
  ir::Type type = builder.function().type(value);
  return std::exchange(type.element, element) == element ? value : builder.add({Opcode::cast, {value}}, type);
}

/// `source` in `reader`'s layout, with the partial results of its waves combined in order.
ValueId exchange(ir::Builder& builder, ValueId source, const Layout& reader, Opcode combine,
                 const target::Target& target) {
  const Scalar element = builder.function().type(source).element;
  source = cast_to(builder, source, element == Scalar::boolean ? Scalar::u8 : element);
  ir::Type type = builder.function().type(source);
  const ir::Type array = scratch_type(type, reader, target);
  const ValueId scratch = write_to_scratch(
      builder, source, array, array.axes.front().extent > 1 ? "partial sums" : "a change of layout");
  std::vector<Expr> indices = coordinates_in(builder, type.axes, reader);
  indices.insert(indices.begin(), 0);
  type.layout = reader;
  ValueId total = ir::kNoValue;
  for (std::int64_t part = 0; part < array.axes.front().extent; ++part) {
    indices.front() = part;
    const ValueId value = builder.add({Opcode::load, {scratch}, indices, ir::Access{}}, type);
    total = part == 0 ? value : builder.compute(combine, {total, value});
  }
  return cast_to(builder, total, element);
}

/// Whether threads that hold copies of the result may get different values: only the first makes an atomic
/// update, and another workgroup may write between their volatile reads.
bool copies_disagree(const ir::Function& function, const ir::Op& op) {
  const bool is_volatile_read = op.code == Opcode::load && op.get<ir::Access>().is_volatile &&
                                op.get<ir::Access>().buffer != ir::kSharedMemory;
  if (op.code != Opcode::atomic_add && !is_volatile_read) return false;
  const ir::Type& type = function.type(op.result());
  const auto is_copy = [](const layout::Digit& digit) { return digit.dim == layout::kCopy; };
  return type.axes.empty() || std::ranges::any_of(type.layout.digits, is_copy);
}

/// Hands the first copy of such a result to the threads that hold the others.
void spread_first_copies(ir::Function& function, const target::Target& target) {
  ir::ValueSet disputed;
  ir::walk(function.body, [&](const ir::Op& op) {
    if (copies_disagree(function, op) && ir::count_uses(function.body, op.result()) > 0)
      disputed.insert(op.result());
  });
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.results.empty() || !disputed.contains(op.result())) return builder.add(std::move(op));
    const std::vector<ValueId> results = std::exchange(op.results, {});
    const Layout layout = function.type(results.front()).layout;
    const ValueId own = builder.add(std::move(op), function.type(results.front()));
    const ValueId agreed = exchange(builder, own, layout, Opcode::add, target);
    builder.add(
        {.code = Opcode::convert, .operands = {agreed}, .attribute = ir::Reduce{-1}, .results = results});
  });
}

}  // namespace

void resolve_conversions(ir::Function& function, const target::Target& target) {
  spread_first_copies(function, target);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::convert) {
      ValueId& source = op.operands.front();
      ir::Type type = function.type(source);
      if (const Layout combined = combined_in_lanes(type.layout);
          partial_count(combined) != partial_count(type.layout)) {
        type.layout = combined;
        source = builder.add({Opcode::convert, {source}, {}, op.attribute}, type);
      }
      const Layout reader = needed_layout(type, function.type(op.result()).layout);
      if (layout::has_partial_sums(type.layout) ||
          !(type.axes.empty() || layout::same_threads(type.layout, reader))) {
        source = exchange(builder, source, reader, op.get<ir::Reduce>().combine, target);
      }
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
