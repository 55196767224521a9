#pragma once

#include <functional>
#include <span>

#include "ir/function.h"

namespace swell::passes {

/// Visits every block of tile IR, outermost first, with the conditions that hold in it: tile indices and loop
/// counters are below their bounds. `parent` is the operation that holds the block, if one does.
void for_each_block_with_facts(
    ir::Function& function,
    const std::function<void(ir::Block&, const ir::Op* parent, std::span<const Expr>)>& visit);

/// The number of tiles along a grid dimension, without those that only fill up the last cluster.
Expr tile_count(const ir::Dimension& dimension);

}  // namespace swell::passes
