#include "passes/allocate_shared.h"

#include <algorithm>
#include <limits>
#include <map>

#include "ir/walk.h"
#include "passes/touches.h"
#include "support/error.h"
#include "support/sizes.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

constexpr int kSignalBytes = 8;

/// An array, its place, and the operations (numbered in program order) between which it lives.
struct Array {
  ir::Op* op = nullptr;
  std::int64_t bytes = 0, alignment = 0, offset = 0;
  int first = std::numeric_limits<int>::max(), last = -1;
};

class Lives {
 public:
  Lives(const ir::Function& function, const target::Target& target) : function_(function), target_(target) {}

  /// A use inside a loop or branch keeps an array from outside alive through the whole of it.
  void scan(ir::Block& block) {
    std::vector<ValueId> own;
    for (ir::Op& op : block.ops) {
      const int first = clock_++;
      for (ir::Block& region : op.regions) scan(region);
      ends_[&op] = clock_ - 1;
      if (op.code == Opcode::view) roots_[op.result()] = roots_.at(op.operands.front());
      if (op.code == Opcode::allocate) {
        own.push_back(add(op));
      } else if (op.code != Opcode::view && !own.empty()) {
        extend(op, own, first);
      }
    }
  }

  /// A producer's ring is free once the computing waves have read its last slot, since they waited for every
  /// copy. Teams run apart, and so share nothing.
  void end_rings(const ir::Block& body) {
    const auto roles = std::ranges::find_if(
        body.ops, [](const ir::Op& op) { return std::holds_alternative<ir::Roles>(op.attribute); });
    if (roles == body.ops.end() || function_.grid.teams > 1) return;
    const Placements placements = placements_of(body);
    std::map<int, int> last;
    for (const ir::Op& op : roles->regions.front().ops) {
      for (const int ring : rings_read(op, placements)) last[ring] = ends_.at(&op);
      ir::walk(op, [&](const ir::Op& inner) {
        if (inner.code == Opcode::take) last[inner.get<ir::RingUse>().ring] = ends_.at(&op);
      });
    }
    for (auto& [value, array] : arrays_) {
      const int ring = array.op->get<ir::Placement>().ring;
      if (last.contains(ring) && function_.rings[ring].by_producer) array.last = last[ring];
    }
  }

  std::vector<Array> take() {
    std::vector<Array> all;
    all.reserve(arrays_.size());
    for (const auto& [value, array] : arrays_) all.push_back(array);
    return all;
  }

 private:
  ValueId add(ir::Op& op) {
    const ir::Type& type = function_.type(op.result());
    auto& placement = op.get<ir::Placement>();
    Array array{&op};
    array.alignment = type.layout.swizzle_bytes != 0
                          ? layout::kSwizzlePeriodBytes
                          : std::max(target_.max_access_bytes, target_.copy_engine.shared_alignment_bytes);
    array.bytes = type.bytes();
    if (placement.ring >= 0) {
      // Copies may be on their way into a ring at any time.
      placement.pitch_bytes = round_up(std::max(array.bytes, placement.pitch_bytes), array.alignment);
      array.bytes = placement.pitch_bytes * function_.rings[placement.ring].slots;
      array.first = 0;
      array.last = std::numeric_limits<int>::max();
    }
    arrays_[op.result()] = array;
    return roots_[op.result()] = op.result();
  }

  void extend(const ir::Op& op, const std::vector<ValueId>& own, int first) {
    ir::walk(op, [&](const ir::Op& inner) {
      for (const ValueId operand : inner.operands) {
        const auto root = roots_.find(operand);
        if (root == roots_.end() || std::ranges::find(own, root->second) == own.end()) continue;
        Array& array = arrays_.at(root->second);
        array.first = std::min(array.first, first);
        array.last = std::max(array.last, clock_ - 1);
      }
    });
  }

  const ir::Function& function_;
  const target::Target& target_;
  std::map<ValueId, Array> arrays_;
  std::unordered_map<ValueId, ValueId> roots_;
  /// The last number inside each operation.
  std::unordered_map<const ir::Op*, int> ends_;
  int clock_ = 0;
};

/// The lowest offset at which `array` meets none of `placed` that lives with it.
std::int64_t first_fit(const Array& array, std::span<const Array> placed) {
  std::int64_t offset = 0;
  for (bool moved = true; moved;) {
    moved = false;
    for (const Array& other : placed) {
      const bool together = other.first <= array.last && array.first <= other.last;
      if (!together || offset >= other.offset + other.bytes || other.offset >= offset + array.bytes) continue;
      offset = round_up(other.offset + other.bytes, array.alignment);
      moved = true;
    }
  }
  return offset;
}

/// The deepest rings that leave the rest its room, if there are any.
std::string fewer_slots(const ir::Function& function, const std::vector<Array>& arrays,
                        const target::Target& target) {
  int deepest = 0;
  for (const ir::Ring& ring : function.rings) deepest = std::max(deepest, ring.slots);
  for (int slots = deepest - 1; slots >= 1; --slots) {
    std::int64_t bytes = function.grid.shared_bytes;
    for (const Array& array : arrays) {
      const auto& placement = array.op->get<ir::Placement>();
      if (placement.ring >= 0)
        bytes -= placement.pitch_bytes * std::max(0, function.rings[placement.ring].slots - slots);
    }
    if (bytes <= target.shared_bytes)
      return fmt::format(" ({} would fit, which is ahead = {})", slots, slots - 1);
  }
  return "";
}

[[noreturn]] void refuse(const ir::Function& function, std::vector<Array> arrays,
                         const target::Target& target) {
  std::ranges::stable_sort(arrays, std::greater(), &Array::bytes);
  std::string largest;
  for (const Array& array : std::span(arrays).first(std::min<std::size_t>(3, arrays.size()))) {
    largest += fmt::format("{}{} ({} bytes)", largest.empty() ? "" : ", ",
                           function.values[array.op->result()].name, array.bytes);
  }
  fail_at(arrays.front().op->location,
          "the kernel needs {} bytes of shared memory, and {} has {}; the largest buffers are {}; use "
          "smaller tiles or fewer stages{}",
          function.grid.shared_bytes, target.name, target.shared_bytes, largest,
          fewer_slots(function, arrays, target));
}

/// Places the arrays and the rings' signals, and says whether they fit.
bool place(ir::Function& function, std::vector<Array>& arrays, const target::Target& target) {
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const Array& array) { return std::pair(array.alignment, array.bytes); });
  // The teams' copies of all other arrays follow the rings, each team's together.
  const bool has_teams = function.grid.teams > 1;
  const auto in_ring = [](const Array& array) { return array.op->get<ir::Placement>().ring >= 0; };
  if (has_teams) std::ranges::stable_partition(arrays, in_ring);
  std::int64_t end = 0, team_begin = std::numeric_limits<std::int64_t>::max(), team_pitch = 0;
  std::unordered_map<ValueId, std::int64_t> offsets;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    Array& array = arrays[i];
    array.offset = first_fit(array, std::span(arrays).first(i));
    offsets[array.op->result()] = array.op->get<ir::Placement>().offset_bytes = array.offset;
    end = std::max(end, array.offset + array.bytes);
    if (!in_ring(array)) team_begin = std::min(team_begin, array.offset);
  }
  if (has_teams && team_begin < end) {
    team_pitch = round_up(end - team_begin, layout::kSwizzlePeriodBytes);
    end += team_pitch * (function.grid.teams - 1);
    for (const Array& array : arrays) {
      if (!in_ring(array)) array.op->get<ir::Placement>().pitch_bytes = team_pitch;
    }
  }
  ir::walk(function.body, [&](ir::Op& op) {
    if (op.code != Opcode::view) return;
    offsets[op.result()] = offsets.at(op.operands.front()) + op.indices.front().constant();
    op.attribute = ir::Placement{.offset_bytes = offsets[op.result()], .pitch_bytes = team_pitch};
  });
  for (ir::Ring& ring : function.rings) {
    if (target.copy_engine.is_counted()) break;
    ring.signal_offset_bytes = round_up(end, kSignalBytes);
    end = ring.signal_offset_bytes + std::int64_t{2} * ring.slots * kSignalBytes;
  }
  function.grid.shared_bytes = end;
  return end <= target.shared_bytes;
}

}  // namespace

void allocate_shared(ir::Function& function, const target::Target& target) {
  Lives lives(function, target);
  lives.scan(function.body);
  std::vector<Array> arrays = lives.take();
  if (place(function, arrays, target)) return;
  // Taking a ring's place costs a barrier, and so is the second choice.
  lives.end_rings(function.body);
  arrays = lives.take();
  if (!place(function, arrays, target)) refuse(function, arrays, target);
}

}  // namespace swell::passes
