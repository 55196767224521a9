// Each barrier, wait, fence and release that the compiler derives is needed: the simulator misses it.
#include <gmock/gmock.h>

#include <algorithm>

#include "common/kernels.h"
#include "common/lowered.h"
#include "common/numbers.h"
#include "ir/walk.h"

namespace swell::test {
namespace {

using ir::Opcode;

/// The fault that the simulator reports, or nothing.
std::string fault_of(const ir::Function& thread, const Arguments& arguments) {
  try {
    simulate(thread, arguments);
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::fault) << error.what();
    return error.what();
  }
  return {};
}

void remove(ir::Function& function, const ir::Op* victim) {
  ir::for_each_block(function.body, [&](ir::Block& block, ir::Op*) {
    const auto found = std::ranges::find(block.ops, victim, [](const ir::Op& op) { return &op; });
    if (found != block.ops.end()) block.ops.erase(found);
  });
}

class Synchronization : public testing::Test {
 protected:
  /// Enough steps and tiles that every slot and buffer is used again.
  void compile_product(const Kernel& kernel, Schedule schedule) {
    schedule.tile({{M, 128}, {N, 16}, {K, 32}}).waves({{M, 8}});
    thread = lower(kernel, schedule, {{M, 128}, {N, 64}, {K, 160}}).thread;
    ASSERT_EQ(fault_of(thread, arguments), "");
  }

  /// Without any one of the `count` operations from `first` on, or with a wait that lets one more group fly,
  /// there is a fault that names a line of the kernel.
  void expect_needed(Opcode code, std::size_t count, std::size_t first = 0) {
    ASSERT_EQ(find_ops(thread.body, code).size(), count) << ir::info(code).name;
    const auto at_a_line = testing::ContainsRegex("^tests/[a-z_/]*\\.cpp:[0-9]+: ");
    for (std::size_t i = first; i < count; ++i) {
      ir::Function damaged = thread;
      ir::Op* victim = find_ops(damaged.body, code)[i];
      if (auto* pending = std::get_if<ir::Pending>(&victim->attribute)) {
        ++pending->groups;
        EXPECT_THAT(fault_of(damaged, arguments), at_a_line)
            << "a higher " << ir::info(code).name << " " << i;
      }
      remove(damaged, victim);
      EXPECT_THAT(fault_of(damaged, arguments), at_a_line) << "without " << ir::info(code).name << " " << i;
    }
  }

  const Array a = integers(bf16, {128, 160}, 1), b = integers(bf16, {64, 160}, 2),
              c = poisoned(f32, {128, 64});
  const Arguments arguments = {{"a", a}, {"b", b}, {"c", c}};
  ir::Function thread;
};

TEST_F(Synchronization, OfAnOperandThatThreadsWrite) {
  compile_product(matmul(), Schedule());
  expect_needed(Opcode::barrier, 2);
  expect_needed(Opcode::proxy_fence, 1);
  expect_needed(Opcode::wgmma_fence, 1);
  expect_needed(Opcode::wait_products, 1);
}

TEST_F(Synchronization, OfARingThatAllWavesFill) {
  compile_product(matmul(), Schedule().stage({"a", "b"}, {.ahead = 2}).persistent());
  expect_needed(Opcode::barrier, 1);
  expect_needed(Opcode::mbarrier_wait, 3);
  expect_needed(Opcode::mbarrier_arrive, 1);
  expect_needed(Opcode::wait_products, 1);
}

TEST_F(Synchronization, OfProducersAndOverlappingProducts) {
  compile_product(
      matmul(),
      Schedule().stage({"a", "b"}, {.ahead = 1, .by = Role::producer}).overlap_products().persistent());
  expect_needed(Opcode::mbarrier_wait, 2);
  expect_needed(Opcode::mbarrier_expect, 1);
  expect_needed(Opcode::mbarrier_arrive, 2);
  expect_needed(Opcode::wait_products, 2);
}

TEST_F(Synchronization, OfACluster) {
  compile_product(matmul(), Schedule().stage({"a", "b"}, {.ahead = 1, .by = Role::producer}).cluster(N, 2));
  expect_needed(Opcode::cluster_barrier, 1);
  // At the end the producer waits for both slots. To the simulator, the later release implies the earlier.
  remove(thread, find_ops(thread.body, Opcode::mbarrier_wait).at(2));
  expect_needed(Opcode::mbarrier_wait, 3);
  expect_needed(Opcode::mbarrier_arrive, 1);
}

TEST_F(Synchronization, OfAStagedOutput) {
  compile_product(matmul(), Schedule().stage({"a", "b"}, {.by = Role::producer}).stage({"c"}).persistent());
  expect_needed(Opcode::barrier, 3);
  // The first fence is for the ring's start, where the simulator does not ask for one.
  expect_needed(Opcode::proxy_fence, 2, 1);
  expect_needed(Opcode::store_wait, 2);
}

TEST_F(Synchronization, OfARingThatThreadsRead) {
  KernelBuilder kernel("doubled");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
          const Tile rows = read(left);
          return mma(rows + rows, read(right), acc);
        }));
  compile_product(kernel.finish(), Schedule().stage({"a", "b"}, {.ahead = 1, .by = Role::producer}));
  expect_needed(Opcode::proxy_fence, 2, 1);
}

TEST_F(Synchronization, OfTeams) {
  compile_product(matmul(), Schedule()
                                .stage({"a", "b"}, {.ahead = 1, .by = Role::producer})
                                .overlap_products()
                                .persistent()
                                .teams(2));
  expect_needed(Opcode::barrier, 3);
  expect_needed(Opcode::mbarrier_wait, 2);
  expect_needed(Opcode::wait_products, 2);
}

TEST_F(Synchronization, OfASumThatIsSplitInOrder) {
  compile_product(matmul(), Schedule().stage({"a", "b"}, {.ahead = 1, .by = Role::producer}).split(K, 2));
  expect_needed(Opcode::barrier, 3);
  find_ops(thread.body, Opcode::atomic_add).at(0)->get<ir::Access>().synchronizes = false;
  EXPECT_THAT(fault_of(thread, arguments), testing::HasSubstr("race on bytes"));
}

TEST_F(Synchronization, OfASumThatIsSplitInACluster) {
  compile_product(
      matmul(),
      Schedule().stage({"a", "b"}, {.ahead = 1, .by = Role::producer}).split(K, 2, Reduction::cluster));
  expect_needed(Opcode::barrier, 1);
  expect_needed(Opcode::cluster_barrier, 2);
}

TEST_F(Synchronization, OfAnAuthorsSharedTensorAndAReduction) {
  KernelBuilder kernel("exchange");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const Tensor tile = kernel.shared("tile", f32, {M, K});
  write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& total) {
          write(tile, cast(read(left), f32));
          const Tile mirrored = read(tile, {.at = {{M, tile_size(M) - 1 - local_position(M)}}});
          return total + sum(sum(mirrored, M), K) + cast(read(right, {.at = {{K, 0}}}), f32);
        }));
  compile_product(kernel.finish(), Schedule());
  expect_needed(Opcode::barrier, 2);
}

TEST_F(Synchronization, IsAbsentWhereNothingIsShared) {
  KernelBuilder kernel("plain");
  const Tensor x = kernel.input("x", f32, {M, K}), y = kernel.output("y", f32, {M, K});
  iterate(K, [&] { write(y, read(x) + 1); });
  thread =
      lower(kernel.finish(), Schedule().tile({{M, 16}, {K, 64}}).assume(K % 64 == 0).persistent()).thread;
  EXPECT_FALSE(ir::contains(thread.body, Opcode::barrier));
}

}  // namespace
}  // namespace swell::test
