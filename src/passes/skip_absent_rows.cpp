#include "passes/skip_absent_rows.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "index/condition.h"
#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/box.h"
#include "passes/rings.h"

namespace swell::passes {
namespace {

using ir::Opcode;

// Where the number of rows before the end is not known, it is rounded up to one of this many even lengths.
constexpr std::int64_t kEvenLengths = 4;

/// The outermost axis of a copy that may reach past its tensor's end.
struct Rows {
  std::size_t axis = 0;
  /// How many rows it has, and how many the tensor has from its first on.
  Expr whole, present;
  /// What the first workgroup that shares the tile has for `present`, and how many do.
  Expr first_present;
  int sharers = 1;
  std::int64_t row_bytes = 0;
  /// The shorter copies that may stand in for it, in rising order. Each takes a tensor map.
  std::vector<Expr> lengths;

  /// The most present rows at which it can be shorter. Guarded copies take longer to start, so a last tile
  /// that is whole does without them.
  Expr most_to_shorten() const { return lengths.empty() ? 0 : index::min(lengths.back(), whole - 1); }

  /// How many rows the sharers leave out, if each takes the shortest copy that holds its present rows.
  Expr left_out() const {
    Expr rows;
    for (int rank = 0; rank < sharers; ++rank) {
      Expr longer = whole;
      for (std::size_t i = lengths.size() + 1; i-- > 0;) {
        const Expr length = i == 0 ? 0 : lengths[i - 1];
        const Expr suffices = index::min(index::max(length - first_present + whole * rank + 1, 0), 1);
        rows = rows + (std::exchange(longer, length) - length) * suffices;
      }
    }
    return rows;
  }
};

/// Tiles that start at multiples of their extent leave the last one a remainder that the launch knows.
std::vector<Expr> lengths_for(const Expr& size, const Expr& origin, std::int64_t extent) {
  if ((size - origin) % extent == 0) return {};
  if (origin % extent == 0) return {(size - 1) % extent + 1};
  std::vector<Expr> lengths;
  for (std::int64_t part = 1; part < kEvenLengths && extent >= 2 * kEvenLengths; ++part)
    lengths.emplace_back(extent * part / kEvenLengths);
  return lengths;
}

/// Empty unless the copy may reach past the end, and does so alike in every step.
std::optional<Rows> rows_of(const ir::Function& function, const ir::Op& op, const Expr& rank,
                            const ir::ValueSet& varying) {
  const auto& copy = op.get<ir::Copy>();
  const ir::Buffer& buffer = function.buffers[copy.buffer];
  const std::vector<std::size_t> order = array_order(buffer);
  const auto axis = std::ranges::find_if(order, [&](std::size_t each) { return copy.box[each] > 1; });
  if (copy.contiguous || axis >= order.end() - 1 || copy.steps[*axis] != 1 ||
      (copy.multicast && copy.shared_axis != *axis))
    return std::nullopt;
  const std::int64_t extent = copy.box[*axis];
  const Expr &size = buffer.shape[*axis], &origin = op.indices[*axis];
  Rows rows = {.axis = *axis,
               .whole = copy.shortening ? copy.shortening->extent : extent,
               .present = size - origin,
               .first_present = size - origin + (copy.multicast ? rank * extent : 0),
               .sharers = copy.multicast ? function.grid.cluster : 1,
               .row_bytes = std::accumulate(copy.box.begin(), copy.box.end(),
                                            std::int64_t{byte_size(buffer.element)}, std::multiplies()) /
                            extent};
  if (ir::uses_any({.indices = {origin}}, varying) ||
      index::proves(rows.first_present - rows.whole * rows.sharers))
    return std::nullopt;
  // Whole clusters of whole boxes lack no rows.
  if (origin % extent == 0 && size % (extent * function.grid.cluster) == 0) return std::nullopt;
  // A balanced tile lacks few rows, unless it is one of those that only fill up a cluster.
  if (!copy.shortening) rows.lengths = lengths_for(size, origin, extent);
  return rows.lengths.empty() && function.grid.cluster == 1 ? std::nullopt : std::optional(rows);
}

/// Appends the copy in each length, of which at most one runs.
void add_lengths(const ir::Op& copy, const Rows& rows, std::vector<ir::Op>& ops) {
  Expr shorter = 0;
  for (const Expr& length : rows.lengths) {
    ir::Op& cut = ops.emplace_back(copy);
    cut.get<ir::Copy>().shortening = {rows.axis, length};
    cut.guards = {rows.present - 1 - std::exchange(shorter, length), length - rows.present};
  }
  ops.emplace_back(copy).guards = {rows.present - 1 - shorter};
}

/// `batch` is an `acquire` and the copies into its slot. `settled` is not negative once every slot has had
/// them.
void add_batch(ir::Builder& builder, std::span<const ir::Op> batch, const Expr& settled, const Expr& rank,
               const ir::ValueSet& varying) {
  std::vector<ir::Op> shorter = {batch.front()};
  Expr left_out_bytes;
  // Not negative if some copy in the cluster can be shorter.
  Expr spare = -1;
  for (const ir::Op& copy : batch.subspan(1)) {
    const std::optional<Rows> rows = rows_of(builder.function(), copy, rank, varying);
    if (!rows) {
      shorter.push_back(copy);
      continue;
    }
    add_lengths(copy, *rows, shorter);
    left_out_bytes = left_out_bytes + rows->left_out() * rows->row_bytes;
    spare =
        index::max(spare, rows->most_to_shorten() - rows->first_present + rows->whole * (rows->sharers - 1));
  }
  if (spare == -1) {
    for (const ir::Op& op : batch) builder.add(op);
    return;
  }
  shorter.front().indices = {left_out_bytes};
  builder.branch(builder.test({-index::min(settled, spare) - 1}), {batch.begin(), batch.end()},
                 std::move(shorter));
}

void shorten_copies(ir::Function& function, ir::Op& loop, const Expr& rank, const Placements& placements) {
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
    const int ring = first->code == Opcode::acquire ? first->get<ir::RingUse>().ring : -1;
    last = std::find_if(first + 1, ops.end(),
                        [&](const ir::Op& op) { return ring < 0 || ring_filled_by(op, placements) != ring; });
    // Nothing else in the loop may write the ring.
    if (ring >= 0 && function.rings[ring].by_producer && fills[ring] == last - first - 1 &&
        (loop.indices[1] - loop.indices[0]).range().high > function.rings[ring].slots) {
      add_batch(builder, {first, last}, step - function.rings[ring].slots, rank, varying);
    } else {
      body.ops.insert(body.ops.end(), first, last);
    }
  }
}

}  // namespace

void skip_absent_rows(ir::Function& function) {
  if (std::ranges::none_of(function.rings, &ir::Ring::by_producer)) return;
  const Placements placements = placements_of(function.body);
  std::vector<ir::Op> first;
  const Expr rank =
      std::ranges::any_of(function.rings, &ir::Ring::multicast)
          ? ir::Builder(function, first).hardware(ir::Hardware::workgroup, index::kInt32Range.high) %
                function.grid.cluster
          : 0;
  function.body.ops.insert(function.body.ops.begin(), first.begin(), first.end());
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op*) {
    for (ir::Op& op : block.ops) {
      if (op.code == Opcode::loop && op.indices[2] == 1 && !ir::contains(op.regions.front(), Opcode::loop) &&
          ir::contains(op.regions.front(), Opcode::copy_in))
        shorten_copies(function, op, rank, placements);
    }
  });
}

}  // namespace swell::passes
