#pragma once

#include <vector>

#include "ir/function.h"
#include "swell/swell.h"

namespace swell::test {

/// A kernel for sm_90a at each level of the IR, for tests that look into it or damage it.
struct Lowered {
  ir::Function tile, distributed, thread;
};

/// For dense, aligned tensors. Sizes that `shape` lacks are dynamic.
Lowered lower(const Kernel& kernel, const Schedule& schedule, const std::vector<DimValue>& shape = {});

/// Runs thread IR in the simulator, a persistent grid on one cluster.
void simulate(const ir::Function& thread, const Arguments& arguments);

/// The operations with this opcode, at any depth and in order.
std::vector<ir::Op*> find_ops(ir::Block& block, ir::Opcode code);

/// The first loop over the dimension: the one whose steps are all whole.
ir::Op& loop_over(ir::Function& function, const Dim& dim);

}  // namespace swell::test
