#pragma once

#include "experts.h"

// The product of rows that are sorted by expert with their experts' weights.
//
// Each expert's rows are cut into blocks of at most one tile. An earlier kernel lists the blocks, so that the
// product's grid needs nothing from the host but a bound on their number. The places that are left over come
// last, and have no rows.

namespace swell::kernels {

struct BlockList {
  /// i32 [S, F]: each block's expert, first row and number of rows.
  ArrayView array;
  /// The most rows that a block has.
  std::int64_t block_rows;
};

/// Room for the blocks of so many rows, however they fall to the experts.
BlockList make_block_list(Plan& plan, std::int64_t rows, std::int64_t experts, std::int64_t block_rows);

/// Scalars of a kernel whose grid has the dimension S, in tiles of 1.
struct Block {
  Index expert, first, count;
};

/// Traces the search for the workgroup's block, in "offsets" [E] for the dimension R. Where `records` holds,
/// it is written to "blocks" [S, F]. E must be one tile. Also gives where the last expert's rows end.
std::pair<Block, Index> list_block(KernelBuilder& kernel, std::int64_t block_rows, const Tile& records);

/// Adds the launch that multiplies each block of `x` by its expert, into the same rows of `y`.
void launch_product(const Call& call, Plan& plan, const BlockList& blocks, const ArrayView& x,
                    const Stack& stack, const ArrayView& y);

}  // namespace swell::kernels
