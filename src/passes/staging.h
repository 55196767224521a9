#pragma once

#include <algorithm>

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// The tensor that a buffer is, or is a part of.
inline const ir::Argument& tensor_of(const ir::Function& function, int buffer) {
  return *std::ranges::find_if(function.arguments, [buffer](const ir::Argument& each) {
    return std::ranges::find(each.buffers, buffer) != each.buffers.end();
  });
}

/// What the schedule calls a buffer: a part that it stages on its own by the part's name, and any other by
/// its tensor's.
inline const std::string& staged_name(const ir::Function& function, const lang::Directives& schedule,
                                      int buffer) {
  const ir::Buffer& own = function.buffers[buffer];
  return own.use != ir::Buffer::Use::tensor || schedule.stages.contains(own.name)
             ? own.name
             : tensor_of(function, buffer).name;
}

/// Whether the operation is one of the author's loops, which start at 0, and not just its ragged last step.
inline bool is_pipelined(const ir::Op& op) {
  const auto* loop = std::get_if<ir::Loop>(&op.attribute);
  return loop != nullptr && !loop->over_grid && !loop->is_tail && !loop->is_conditional;
}

/// The last step of such a loop, or 0 if it has none.
inline Expr last_step(const ir::Op& loop) { return index::max(loop.indices[1] - 1, 0); }

/// What the schedule says of the name, if anything.
inline const lang::Directive<Staging>* staging_of(const lang::Directives& schedule, const std::string& name) {
  const auto found = schedule.stages.find(name);
  return found == schedule.stages.end() ? nullptr : &found->second;
}

/// What the schedule says of the global tensor that the operation reads or writes, if anything.
inline const lang::Directive<Staging>* staging_of(const lang::Directives& schedule,
                                                  const ir::Function& function, const ir::Op& op) {
  const auto* access = std::get_if<ir::Access>(&op.attribute);
  if (access == nullptr || access->buffer == ir::kSharedMemory) return nullptr;
  return staging_of(schedule, staged_name(function, schedule, access->buffer));
}

}  // namespace swell::passes
