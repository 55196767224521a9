#include "passes/touches.h"

#include <algorithm>

namespace swell::passes {
namespace {

using ir::Opcode;

/// Whether an array outside any ring takes some of these bytes.
bool is_reused(const ir::Function& function, const Touch& touch, const Placements& placements) {
  return std::ranges::any_of(placements, [&](const auto& entry) {
    const std::int64_t begin = entry.second.offset_bytes;
    return entry.second.ring < 0 && begin < touch.end &&
           touch.begin < begin + function.type(entry.first).bytes();
  });
}

}  // namespace

Touches touches_of(const ir::Function& function, const ir::Op& op, const Placements& placements) {
  Touch touch{.writes = op.code == Opcode::store || op.code == Opcode::atomic_add};
  if (const auto* access = std::get_if<ir::Access>(&op.attribute)) {
    const bool unobserved_sum = op.code == Opcode::atomic_add && access->update != ir::Update::exchange &&
                                ir::count_uses(function.body, op.result()) == 0;
    if (access->own_position || unobserved_sum) touch.self_ordered_site = access->site;
    if (access->buffer != ir::kSharedMemory) {
      if (function.is_read_only(access->buffer)) return {};
      touch.buffer = std::ranges::any_of(function.arguments, &ir::Argument::may_overlap) ? 0 : access->buffer;
      Touches touches = {touch};
      // What it orders between workgroups must first be ordered inside each.
      for (int buffer = 0; access->synchronizes && buffer < std::ssize(function.buffers); ++buffer)
        touches.insert({.buffer = buffer, .writes = true});
      return touches;
    }
  } else if (op.code != Opcode::mma && op.code != Opcode::copy_out) {
    return {};
  }
  Touches touches;
  for (const ir::ValueId operand : op.operands) {
    const auto placement = placements.find(operand);
    if (placement == placements.end()) continue;
    const auto& [ring, offset_bytes, pitch_bytes] = placement->second;
    touch.begin = offset_bytes;
    touch.end =
        offset_bytes + (ring < 0 ? function.type(operand).bytes() : pitch_bytes * function.rings[ring].slots);
    // A ring's signals order its own accesses.
    if (ring < 0 || is_reused(function, touch, placements)) touches.insert(touch);
  }
  return touches;
}

bool conflict(const Touches& earlier, const Touches& later) {
  return std::ranges::any_of(later, [&](const Touch& b) {
    return std::ranges::any_of(earlier, [&](const Touch& a) {
      const bool same_site = a.self_ordered_site != 0 && a.self_ordered_site == b.self_ordered_site;
      return a.buffer == b.buffer && a.begin < b.end && b.begin < a.end && (a.writes || b.writes) &&
             !same_site;
    });
  });
}

std::set<int> rings_read(const ir::Op& op, const Placements& placements) {
  std::set<int> rings;
  ir::walk(op, [&](const ir::Op& inner) {
    for (const ir::ValueId operand : inner.operands) {
      const auto placement = placements.find(operand);
      if (inner.code != Opcode::copy_in && placement != placements.end() && placement->second.ring >= 0) {
        rings.insert(placement->second.ring);
      }
    }
  });
  return rings;
}

}  // namespace swell::passes
