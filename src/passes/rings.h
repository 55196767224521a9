#pragma once

#include <unordered_map>

#include "ir/function.h"
#include "ir/walk.h"

namespace swell::passes {

/// Where each shared array lies, and in which ring.
using Placements = std::unordered_map<ir::ValueId, ir::Placement>;

inline Placements placements_of(const ir::Block& body) {
  Placements placements;
  ir::walk(body, [&](const ir::Op& op) {
    if (const auto* placement = std::get_if<ir::Placement>(&op.attribute)) {
      placements[op.result()] = *placement;
    } else if (op.code == ir::Opcode::view) {
      // It has no place until shared memory is allocated, and is never in a ring.
      placements[op.result()] = {};
    }
  });
  return placements;
}

/// The ring that the operation fills, or -1 if it is no `copy_in`.
inline int ring_filled_by(const ir::Op& op, const Placements& placements) {
  return op.code == ir::Opcode::copy_in ? placements.at(op.operands.front()).ring : -1;
}

}  // namespace swell::passes
