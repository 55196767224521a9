// The analysis of reads takes work in proportion to their number. Work is counted in basic blocks run, so the
// result does not depend on the machine: tests/CMakeLists.txt compiles those sources to call back at each.
#include <gtest/gtest.h>

#include "common/kernels.h"
#include "common/lowered.h"

namespace {

std::int64_t& blocks_run() {
  static thread_local std::int64_t count = 0;
  return count;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the compiler calls this name.
extern "C" void __sanitizer_cov_trace_pc() { ++blocks_run(); }

namespace swell::test {
namespace {

struct Work {
  double reads, blocks;
};

/// For shuffled MXFP4 weights of dynamic size that go straight to registers.
Work work_for(int rows, int depth) {
  const Kernel kernel = matmul({Format::mxfp4, DataLayout::shuffled, ScaleLayout::shuffled});
  const Schedule schedule = Schedule()
                                .tile({{M, 8}, {N, rows}, {K, depth}})
                                .waves({{N, 4}})
                                .assume(N % 32 == 0)
                                .assume(K % depth == 0);
  blocks_run() = 0;
  ir::Function thread = lower(kernel, schedule).thread;
  return {static_cast<double>(find_ops(loop_over(thread, K).regions.front(), ir::Opcode::load).size()),
          static_cast<double>(blocks_run())};
}

TEST(Work, OfAnalysingReadsGrowsWithTheirNumber) {
  const Work few = work_for(64, 64);
  ASSERT_GT(few.blocks, 1e5);
  for (const Work& many : {work_for(64, 1024), work_for(1024, 64)}) {
    ASSERT_GE(many.reads, 8 * few.reads);
    // The tiles are 16 times as large. Sorted maps may add a logarithm.
    EXPECT_LT(many.blocks, 16 * 1.25 * few.blocks);
  }
}

}  // namespace
}  // namespace swell::test
