#pragma once

#include "ir/function.h"
#include "passes/thread_builder.h"
#include "target/target.h"

namespace swell::backend::ptx {

/// What a producer thread keeps when it hands its other registers over.
inline constexpr int kProducerRegisters = 40;

/// As the attribute of a `cluster_barrier`: it orders only the start of `mbarrier`s, which spares it a fence
/// on all of memory.
inline constexpr std::uint64_t kOnlySignals = 1;

/// Distributed IR to thread IR with sm_90a's operations.
void lower(ir::Function& function, const target::Target& target);

// Its parts.

/// Starts the cursors, and initializes the rings' `mbarrier`s for the whole cluster.
void open_rings(passes::ThreadBuilder& builder);

/// Makes a workgroup's shared memory outlast the signals that the cluster's others send to it.
void close_rings(passes::ThreadBuilder& builder);

/// Lowers a copy or a step of a ring's protocol. False for any other operation.
bool lower_copy(passes::ThreadBuilder& builder, const ir::Op& op);

/// The N of the `wgmma`s that make up a product.
int instruction_columns(const ir::Function& function, const ir::Op& product,
                        const target::MatrixInstruction& matrix);

/// Lowers a product to a group of `wgmma`s.
void lower_product(passes::ThreadBuilder& builder, const ir::Op& op, const target::MatrixInstruction& matrix);

/// Lowers a store to `stmatrix`, if it writes matrix fragments to rows of shared memory.
bool lower_matrix_store(passes::ThreadBuilder& builder, const ir::Op& op);

}  // namespace swell::backend::ptx
