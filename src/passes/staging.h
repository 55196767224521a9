#pragma once

#include <algorithm>

#include "ir/function.h"
#include "lang/directives.h"

namespace swell::passes {

/// What the schedule says of the name, if anything.
inline const lang::Directive<Staging>* staging_of(const lang::Directives& schedule, const std::string& name) {
  const auto found = schedule.stages.find(name);
  return found == schedule.stages.end() ? nullptr : &found->second;
}

/// What the schedule says of the tensor that the buffer belongs to, if anything.
inline const lang::Directive<Staging>* staging_of(const lang::Directives& schedule,
                                                  const ir::Function& function, int buffer) {
  const auto argument = std::ranges::find_if(function.arguments, [&](const ir::Argument& each) {
    return std::ranges::find(each.buffers, buffer) != each.buffers.end();
  });
  return staging_of(schedule, argument->name);
}

/// What the schedule says of the global tensor that the operation reads or writes, if anything.
inline const lang::Directive<Staging>* staging_of(const lang::Directives& schedule,
                                                  const ir::Function& function, const ir::Op& op) {
  const auto* access = std::get_if<ir::Access>(&op.attribute);
  if (access == nullptr || access->buffer == ir::kSharedMemory) return nullptr;
  return staging_of(schedule, function, access->buffer);
}

}  // namespace swell::passes
