#include "passes/stage_outputs.h"

#include <map>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/balance_tiles.h"
#include "passes/box.h"
#include "passes/plan_copies.h"
#include "passes/staging.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Opcode;

/// The engine's writes are ordered with nothing else, and cover their whole box.
std::optional<Obstacle> check_write(const ir::Function& function, const Box& box, const ir::Type& array,
                                    const target::CopyEngine& engine) {
  const ir::Buffer& buffer = function.buffers[box.buffer];
  const bool whole =
      std::ranges::all_of(array.axes, [](const ir::Axis& axis) { return axis.dim >= 0 || axis.extent == 1; });
  if (!whole) return "its tile does not fill a box";
  if (std::ranges::any_of(box.origin, [](const Expr& start) { return start.range().low < 0; })) {
    return "its tile may start before the tensor";
  }
  if (buffer.shape[array_order(buffer).back()] * byte_size(buffer.element) % engine.global_alignment_bytes !=
      0) {
    return fmt::format("its rows are not known to be multiples of {} bytes", engine.global_alignment_bytes);
  }
  return std::nullopt;
}

/// The buffers that one write alone touches, and each element once.
std::vector<bool> written_once(const ir::Function& function) {
  // By buffer and piece: the pieces of a divided write are apart.
  std::map<std::pair<int, int>, int> sites;
  std::vector<bool> once(function.buffers.size(),
                         std::ranges::none_of(function.arguments, &ir::Argument::may_overlap));
  const std::function<void(const ir::Block&, const std::vector<int>&)> visit =
      [&](const ir::Block& block, const std::vector<int>& loops) {
        for (const ir::Op& op : block.ops) {
          std::vector<int> inner = loops;
          if (op.code == Opcode::loop) inner.push_back(op.get<ir::Loop>().dim);
          for (const ir::Block& region : op.regions) visit(region, inner);
          const auto* access = std::get_if<ir::Access>(&op.attribute);
          if (access == nullptr || access->buffer == ir::kSharedMemory) continue;
          const bool moves = std::ranges::all_of(loops, [&](int dim) {
            return access->own_position && function.type(op.operands.back()).has_dim(dim);
          });
          int& site = sites[{access->buffer, access->piece}];
          if (!moves || (site != 0 && site != access->site)) once[access->buffer] = false;
          site = access->site;
        }
      };
  visit(function.body, {});
  return once;
}

class Stager {
 public:
  Stager(ir::Function& function, const lang::Directives& schedule, const target::Target& target)
      : function_(function),
        schedule_(schedule),
        engine_(target.copy_engine),
        iotas_(ir::local_positions(function)),
        once_(written_once(function)) {}

  std::optional<Obstacle> stage(const ir::Op& write, ir::Builder& builder) {
    if (engine_.is_counted()) return "the chip cannot copy out of shared memory";
    if (!schedule_.split.empty() && schedule_.reduction == Reduction::atomic)
      return "the parts of a split sum add to it";
    if (!once_[write.get<ir::Access>().buffer]) return "the kernel may touch its elements more than once";
    const auto found = box_of(function_, write, iotas_, engine_);
    if (const auto* obstacle = std::get_if<Obstacle>(&found)) return *obstacle;
    Box box = std::get<Box>(found);
    const ir::Type whole = array_type(function_, box, write, iotas_);
    if (std::optional<Obstacle> obstacle = check_write(function_, box, whole, engine_)) return obstacle;
    if (share_of(function_, write) && !box.share) return "its balanced dimension is not one of its axes";
    auto [position, pieces] = cut_of(whole);
    const std::vector<std::size_t> order = array_order(function_.buffers[box.buffer]);
    // A dimension that takes several axes is cut along the first.
    for (std::int64_t inside = whole.axes[position].extent; inside > box.extents[order[position]];)
      inside /= box.extents[order[position--]];
    const std::size_t axis = order[position];
    if (box.extents[axis] % pieces != 0) return "its pieces are no boxes";
    box.extents[axis] /= pieces;
    const ir::Type type = array_type(function_, box, write, iotas_);
    if (type.axes.back().extent * byte_size(type.element) % engine_.global_alignment_bytes != 0)
      return "its pieces are too narrow";
    for (std::int64_t piece = 0; piece < pieces; ++piece) {
      // Every piece has the first one's shape, so only the first can fail.
      const auto plan = plan_copies(function_, box, type, {}, {}, engine_);
      if (const auto* obstacle = std::get_if<Obstacle>(&plan)) return *obstacle;
      const ir::ValueId array = builder.add({.code = Opcode::allocate, .attribute = ir::Placement{}}, type);
      function_.values[array].name = function_.buffers[box.buffer].name;
      ir::Op store{Opcode::store,
                   {array, write.operands.back()},
                   local_indices(function_, box, type, write, iotas_),
                   ir::Access{.own_position = true}};
      const Expr place = write.indices[axis] - box.origin[axis];
      store.guards = {place, box.extents[axis] - 1 - place};
      builder.add(std::move(store));
      for (const ir::Op& copy : std::get<std::vector<ir::Op>>(plan))
        builder.add({Opcode::copy_out, {array}, copy.indices, copy.attribute, copy.guards});
      box.origin[axis] = box.origin[axis] + box.extents[axis];
      if (box.share && box.share->axis == axis) box.share->extent = box.share->extent - box.extents[axis];
    }
    return std::nullopt;
  }

 private:
  /// The array's axis that the schedule cuts, and into how many pieces.
  std::pair<std::size_t, std::int64_t> cut_of(const ir::Type& array) const {
    for (std::size_t position = 0; position < array.axes.size(); ++position) {
      const ir::Axis& axis = array.axes[position];
      const auto cut =
          axis.dim < 0 ? schedule_.cut.end() : schedule_.cut.find(function_.dimensions[axis.dim].name);
      if (cut == schedule_.cut.end()) continue;
      if (axis.extent % cut->second.value != 0) {
        fail_at(cut->second.location, "a tile of {} along {} cannot be cut into {} equal pieces", axis.extent,
                cut->first, cut->second.value);
      }
      return {position, cut->second.value};
    }
    return {0, 1};
  }

  ir::Function& function_;
  const lang::Directives& schedule_;
  const target::CopyEngine& engine_;
  std::vector<Expr> iotas_;
  std::vector<bool> once_;
};

}  // namespace

void stage_outputs(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  Stager stager(function, schedule, target);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::store && staging_of(schedule, function, op) != nullptr) {
      const std::optional<Obstacle> obstacle = stager.stage(op, builder);
      if (!obstacle) return;
      function.note(op.location, fmt::format("{} is written with plain stores, not staged, because {}",
                                             function.buffers[op.get<ir::Access>().buffer].name, *obstacle));
    }
    builder.add(std::move(op));
  });
}

}  // namespace swell::passes
