// Every way to stage, on loops that are shorter and longer than the pipeline.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

constexpr int kStep = 32, kMostSteps = 9;

/// A matmul whose first operand may also be staged after it has been computed.
Kernel named_matmul() {
  KernelBuilder kernel("staged");
  const Tensor a = kernel.input("a", bf16, {M, K}), b = kernel.input("b", bf16, {N, K});
  write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
          return mma(named("shifted", read(a) + 1), read(b), acc);
        }));
  return kernel.finish();
}

class Stages : public DeviceTest {
 protected:
  /// Runs loops of 0 to 9 steps, whole and ragged, on one kernel. Some workgroups have a second tile.
  void check(Schedule schedule, bool shifts = false) const {
    schedule.tile({{M, 64}, {N, columns_on(device(), 8)}, {K, kStep}}).assume(K % 8 == 0).persistent();
    SCOPED_TRACE(to_string(schedule));
    const int n = on_gpu() ? 1100 : 4 * columns_on(device(), 8) + 4;
    const CompiledKernel compiled = compile(shifts ? named_matmul() : matmul(), schedule,
                                            {.target = device().target(), .shape = {{N, n}}});
    expect_assembles(compiled);
    for (int steps = 0; steps <= kMostSteps; ++steps) {
      const int k = steps * kStep - (steps % 3 == 1 ? 8 : 0);
      const Numbers a = integers(bf16, {9, k}, steps);
      const Array b = integers(bf16, {n, k}, 100 + steps);
      Array c = poisoned(f32, {9, n});
      compiled.run(device(), {{"a", a}, {"b", b}, {"c", c}});
      const Array left = tabulate(bf16, {9, k}, [&](int m, int i) { return a(m, i) + (shifts ? 1 : 0); });
      EXPECT_TRUE(same_bits(c, product_of(left, b))) << steps << " steps";
    }
  }
};
SWELL_ON_EVERY_DEVICE(Stages);
SWELL_ON_AMD_EMULATORS(Stages);

TEST_P(Stages, InSharedMemoryByAllWaves) {
  for (int ahead = 0; ahead <= 3; ++ahead) check(Schedule().stage({"a", "b"}, {.ahead = ahead}));
}

TEST_P(Stages, InSharedMemoryByProducers) {
  for (int ahead = 0; ahead <= 3; ++ahead)
    check(Schedule().stage({"a", "b"}, {.ahead = ahead, .by = producer_on(device())}));
}

TEST_P(Stages, InRegisters) {
  for (int ahead = 0; ahead <= 3; ++ahead) check(Schedule().stage({"a", "b"}, {Memory::registers, ahead}));
}

TEST_P(Stages, OfEachOperandInItsOwnWay) {
  check(Schedule().stage({"a"}, {Memory::registers, 1}).stage({"b"}, {.ahead = 2}));
  check(Schedule().stage({"a"}, {.ahead = 3}).stage({"b"}, {.ahead = 1, .by = producer_on(device())}));
  check(Schedule()
            .stage({"a"}, {.ahead = 1, .by = producer_on(device())})
            .stage({"b"}, {.ahead = 3, .by = producer_on(device())}));
}

TEST_P(Stages, WithProductsThatOverlapTheNextStep) {
  for (const Role by : {Role::all, producer_on(device())}) {
    for (const int ahead : {0, 1, 3})
      check(Schedule().stage({"a", "b"}, {.ahead = ahead, .by = by}).overlap_products());
  }
  check(Schedule().overlap_products());
  check(Schedule()
            .stage({"a"}, {Memory::registers, 2})
            .stage({"b"}, {.ahead = 2, .by = producer_on(device())})
            .overlap_products());
}

TEST_P(Stages, LeaveTheRegistersOfAnOverlappingProductAlone) {
  const Array a = integers(bf16, {72, 512}, 1), b = integers(bf16, {128, 512}, 2);
  for (const int ahead : {0, 1}) {
    Array c = poisoned(f32, {72, 128});
    const CompiledKernel compiled = run(matmul(),
                                        Schedule()
                                            .tile({{M, 64}, {N, 64}, {K, 64}})
                                            .stage({"a"}, {Memory::registers, ahead})
                                            .stage({"b"}, {.ahead = 2, .by = producer_on(device())})
                                            .overlap_products(),
                                        {{"a", a}, {"b", b}, {"c", c}});
    EXPECT_TRUE(same_bits(c, product_of(a, b))) << ahead;
    if (on_cpu() || on_amd()) continue;
    // Only ptxas makes a's next load land in the registers of a product, so no simulator would see it.
    const std::string ptx = compiled.text(Form::assembly);
    const std::size_t commit = ptx.rfind("wgmma.commit_group");
    EXPECT_LT(ptx.find("wgmma.wait_group.sync.aligned 0", commit), ptx.find("bra", commit)) << ahead;
  }
}

TEST_P(Stages, ReleaseASlotThatIsReadAfterAnOverlappingProduct) {
  const Array a = integers(bf16, {8, 96}, 1), b = integers(bf16, {16, 96}, 2), x = integers(i32, {8, 16}, 3);
  KernelBuilder kernel("late");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const Tensor late = kernel.input("x", i32, {M, N});
  const Tiles results = iterate(K, {zeros(f32, {M, N}), zeros(i32, {M, N})}, [&](const Tiles& carried) {
    return Tiles{mma(read(left), read(right), carried[0]), read(late)};
  });
  write(kernel.output("c", f32, {M, N}), results[0]);
  write(kernel.output("y", i32, {M, N}), results[1]);
  Array c = poisoned(f32, {8, 16}), y = poisoned(i32, {8, 16});
  run(kernel.finish(), Schedule().tile({{M, 64}, {N, 16}, {K, kStep}}).stage({"x"}).overlap_products(),
      {{"a", a}, {"b", b}, {"x", x}, {"c", c}, {"y", y}});
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
  EXPECT_TRUE(same_bits(y, x));
}

TEST_P(Stages, WithProductsCutIntoPieces) {
  for (const bool overlap : {false, true})
    check(Schedule()
              .stage({"a", "b"}, {.ahead = 2, .by = producer_on(device())})
              .cut(K, 2)
              .overlap_products(overlap),
          true);
}

TEST_P(Stages, OfAComputedValue) {
  for (const Memory into : {Memory::shared, Memory::registers}) {
    for (const int ahead : {0, 2})
      check(Schedule().stage({"shifted"}, {into, ahead}).stage({"b"}, {.ahead = 1}).overlap_products(), true);
  }
  check(Schedule().stage({"shifted"}, {Memory::registers, 1}).stage({"a"}, {Memory::registers, 2}), true);
}

TEST_P(Stages, OfTheOutputWholeAndInPieces) {
  const Schedule staged =
      Schedule().stage({"a", "b"}, {.ahead = 1, .by = producer_on(device())}).stage({"c"});
  check(staged);
  check(Schedule(staged).cut(M, 4));
  check(Schedule(staged).cut(N, 2).cluster(N, cluster_on(device(), 2)));
}

TEST_P(Stages, WithALengthKnownAtCompileTime) {
  for (const Staging& staging :
       {Staging{.ahead = 3}, {Memory::registers, 3}, {.ahead = 3, .by = producer_on(device())}}) {
    for (const int k : {0, 8, kStep, 2 * kStep, 3 * kStep + 8, 5 * kStep}) {
      const Array a = integers(bf16, {9, k}, 1), b = integers(bf16, {12, k}, 2);
      Array c = poisoned(f32, {9, 12});
      run(matmul(),
          Schedule()
              .tile({{M, 64}, {N, columns_on(device(), 8)}, {K, kStep}})
              .stage({"a", "b"}, staging)
              .overlap_products(),
          {{"a", a}, {"b", b}, {"c", c}});
      EXPECT_TRUE(same_bits(c, product_of(a, b))) << k;
    }
  }
}

TEST_P(Stages, FallBackWhereEachElementWouldBringItsNeighbours) {
  const Numbers x = integers(u8, {64, 256, 16}, 5, 0, 99);
  KernelBuilder kernel("spread");
  write(kernel.output("y", u8, {M, N}), read(kernel.input("x", u8, {M, N, L}), {.at = {{L, 3}}}));
  Array y = poisoned(u8, {64, 256});
  const CompiledKernel compiled =
      run(kernel.finish(), Schedule().tile({{M, 64}, {N, 256}}).stage({"x"}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(u8, {64, 256}, [&](int m, int n) { return x(m, n, 3); })));
  if (on_cpu()) return;
  EXPECT_THAT(to_string(compiled.explain()), testing::HasSubstr("single elements from more than 512"));
}

TEST_P(Stages, FallBackToPlainAccessesAndSayWhy) {
  const Array a = integers(bf16, {9, 33}, 3), b = integers(bf16, {13, 33}, 4);
  Array c = poisoned(f32, {9, 13});
  const CompiledKernel compiled = run(matmul(),
                                      Schedule()
                                          .tile({{M, 64}, {N, columns_on(device(), 8)}, {K, 16}})
                                          .stage({"a", "b"}, {.ahead = 2, .by = producer_on(device())})
                                          .stage({"c"}),
                                      {{"a", a}, {"b", b}, {"c", c}});
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
  if (on_cpu()) return;
  EXPECT_EQ(count_in_ptx(compiled, on_amd() ? " lds" : "cp.async"), 0);
  const std::string explanation = to_string(compiled.explain());
  EXPECT_THAT(explanation, testing::ContainsRegex("a is read with plain loads.*multiple of (4|16) bytes"));
  EXPECT_THAT(explanation, testing::HasSubstr("c is written with plain stores"));
}

}  // namespace
}  // namespace swell::test
