#pragma once

#include "ir/function.h"
#include "lang/directives.h"
#include "passes/thread_builder.h"
#include "target/target.h"

// What AMD's chips add to the shared passes, whichever back end then prints their code.

namespace swell::backend::amd {

/// Distributed IR to thread IR with AMD's operations.
void lower(ir::Function& function, const target::Target& target);

/// Reads the whole word around each scale of a product, which picks its byte for free.
void read_scales_in_words(ir::Function& function);

/// In distributed IR: has lanes swap 16-bit results before a store, where that makes it 16 bytes wide.
void widen_stores(ir::Function& function);

/// Makes the accesses to small buffers range-checked ones, with 32-bit offsets. A mask becomes an offset
/// outside the buffer, and a loop's running offset stays in a scalar register.
void use_windows(ir::Function& function, const target::Target& target);

/// Spreads the copies and reads of each phase between its products, and sets priorities, as the schedule
/// says.
void interleave(ir::Function& function, const lang::Directives& schedule);

// The parts of `lower`.

/// Spells the rings' protocol as barriers, each after a wait for as few of the wave's copies as is safe.
/// Refuses a ring that would be filled before it has a free slot, or read before it is filled.
void count_waits(ir::Function& function);

/// Lowers a copy into the given slot to direct loads.
void lower_copy(passes::ThreadBuilder& builder, const ir::Op& op, const Expr& slot);

/// Lowers a product to `mfma`s.
void lower_product(passes::ThreadBuilder& builder, const ir::Op& op, const target::MatrixInstruction& matrix);

/// Lowers a tile's `swap_lanes` to one for each two words.
void lower_lane_swap(passes::ThreadBuilder& builder, const ir::Op& op);

/// Lowers a load to transposing reads, if it takes a matrix operand across the rows of shared memory.
bool lower_transposed_load(passes::ThreadBuilder& builder, const ir::Op& op);

}  // namespace swell::backend::amd
