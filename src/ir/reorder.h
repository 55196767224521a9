#pragma once

#include <optional>
#include <span>

#include "ir/function.h"

namespace swell::ir {

/// Two operations of a block, by position, of which `user` needs `maker`.
struct Dependence {
  std::size_t maker, user;
};

/// Puts the operations at the positions `anchors` in that order, and each other one just before the first
/// anchor that needs it. Those that none needs go last. If an anchor would come before one that it needs,
/// nothing changes and the pair is given.
std::optional<Dependence> reorder(Block& block, std::span<const std::size_t> anchors);

}  // namespace swell::ir
