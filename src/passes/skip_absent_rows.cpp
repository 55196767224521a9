#include "passes/skip_absent_rows.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/box.h"
#include "passes/rings.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// Each length is one more branch, and each power of two one more tensor map.
constexpr std::int64_t kFewestLengths = 2, kMostLengths = 8;

/// The outermost axis of a copy, as `count` units of `unit` rows.
struct Rows {
  int buffer = 0;
  std::size_t axis = 0;
  Expr origin;
  std::int64_t unit = 0, count = 0, row_elements = 0;

  bool operator==(const Rows&) const = default;
};

/// Empty unless the copy may reach past the end, and does so alike in every step.
std::optional<Rows> rows_of(const ir::Function& function, const ir::Op& op, const ir::ValueSet& varying) {
  const auto& copy = op.get<ir::Copy>();
  const ir::Buffer& buffer = function.buffers[copy.buffer];
  const std::vector<std::size_t> order = array_order(buffer);
  const auto axis = std::ranges::find_if(order, [&](std::size_t each) { return copy.box[each] > 1; });
  if (copy.contiguous || copy.multicast || copy.shortening || axis >= order.end() - 1 ||
      copy.steps[*axis] != 1)
    return std::nullopt;
  const std::int64_t extent = copy.box[*axis];
  const Expr& origin = op.indices[*axis];
  if ((buffer.shape[*axis] - origin) % extent == 0 || ir::uses_any({.indices = {origin}}, varying))
    return std::nullopt;
  const std::int64_t row =
      std::accumulate(copy.box.begin(), copy.box.end(), std::int64_t{1}, std::multiplies()) / extent;
  for (std::int64_t count = kMostLengths; count >= kFewestLengths; --count) {
    if (extent % count == 0 &&
        extent / count * row * byte_size(buffer.element) % layout::kSwizzlePeriodBytes == 0)
      return Rows{copy.buffer, *axis, origin, extent / count, count, row};
  }
  return std::nullopt;
}

/// The copies that fill one slot in each step of a loop.
class Batch {
 public:
  Batch(ir::Function& function, std::vector<ir::Op> copies, const ir::ValueSet& varying)
      : function_(function), copies_(std::move(copies)) {
    for (const ir::Op& copy : copies_) {
      const std::optional<Rows>& rows = rows_.emplace_back(rows_of(function, copy, varying));
      if (rows && (!chosen_ || evenness(*rows) < evenness(*chosen_))) chosen_ = rows;
    }
  }

  /// `settled` is not negative once every slot has had these copies.
  void emit(ir::Builder& builder, const Expr& settled) const {
    if (!chosen_) {
      for (const ir::Op& copy : copies_) builder.add(copy);
      return;
    }
    const Expr present = size_of(*chosen_) - chosen_->origin;
    std::vector<ir::Op> shorter = cut_to(*chosen_, 1);
    for (std::int64_t units = 2; units < chosen_->count; ++units) {
      std::vector<ir::Op> ops;
      ir::Builder inner(function_, ops, copies_.front().location);
      inner.branch(inner.test({present - (units - 1) * chosen_->unit - 1}), cut_to(*chosen_, units),
                   std::move(shorter));
      shorter = std::move(ops);
    }
    const Expr spare = (chosen_->count - 1) * chosen_->unit - present;
    builder.branch(builder.test({-index::min(settled, spare) - 1}), copies_, std::move(shorter));
  }

 private:
  const Expr& size_of(const Rows& rows) const { return function_.buffers[rows.buffer].shape[rows.axis]; }

  /// The size of which the least is known is the likeliest to be ragged.
  std::pair<bool, std::int64_t> evenness(const Rows& rows) const {
    return {size_of(rows).is_constant(), size_of(rows).known_divisor()};
  }

  std::vector<ir::Op> cut_to(const Rows& rows, std::int64_t units) const {
    std::vector<ir::Op> ops;
    for (std::size_t i = 0; i < copies_.size(); ++i) {
      if (rows_[i] != rows) ops.push_back(copies_[i]);
      for (std::int64_t done = 0; rows_[i] == rows && done < units;) {
        const auto length = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(units - done));
        ir::Op& piece = ops.emplace_back(copies_[i]);
        piece.get<ir::Copy>().box[rows.axis] = length * rows.unit;
        piece.indices[rows.axis] = rows.origin + done * rows.unit;
        piece.indices.back() = piece.indices.back() + done * rows.unit * rows.row_elements;
        done += length;
      }
    }
    return ops;
  }

  ir::Function& function_;
  std::vector<ir::Op> copies_;
  std::vector<std::optional<Rows>> rows_;
  std::optional<Rows> chosen_;
};

void shorten_copies(ir::Function& function, ir::Op& loop, const Placements& placements) {
  ir::Block& body = loop.regions.front();
  ir::ValueSet varying(body.arguments.begin(), body.arguments.end());
  std::map<int, std::ptrdiff_t> fills;
  ir::walk(body, [&](const ir::Op& op) {
    varying.insert(op.results.begin(), op.results.end());
    ++fills[ring_filled_by(op, placements)];
  });
  const Expr step = function.symbol(body.arguments.front()) - loop.indices[0];
  const std::vector<ir::Op> ops = std::exchange(body.ops, {});
  ir::Builder builder(function, body.ops, loop.location);
  for (auto first = ops.begin(), last = first; first != ops.end(); first = last) {
    const int ring = ring_filled_by(*first, placements);
    last = std::find_if(first, ops.end(),
                        [&](const ir::Op& op) { return ring_filled_by(op, placements) != ring; });
    // Nothing else in the loop may write the ring.
    if (ring >= 0 && function.rings[ring].by_producer && fills[ring] == last - first &&
        (loop.indices[1] - loop.indices[0]).range().high > function.rings[ring].slots) {
      Batch(function, {first, last}, varying).emit(builder, step - function.rings[ring].slots);
    } else {
      body.ops.insert(body.ops.end(), first, last);
    }
  }
}

}  // namespace

void skip_absent_rows(ir::Function& function) {
  if (std::ranges::none_of(function.rings, &ir::Ring::by_producer)) return;
  const Placements placements = placements_of(function.body);
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op*) {
    for (ir::Op& op : block.ops) {
      if (op.code == Opcode::loop && op.indices[2] == 1 && !ir::contains(op.regions.front(), Opcode::loop) &&
          ir::contains(op.regions.front(), Opcode::copy_in))
        shorten_copies(function, op, placements);
    }
  });
}

}  // namespace swell::passes
