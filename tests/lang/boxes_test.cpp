// Staged accesses whose tiles are more than plain boxes, and arrays that take a ring's place.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

SWELL_DEVICE_SUITE(Boxes);
SWELL_ON_AMD_EMULATORS(Boxes);

TEST_P(Boxes, ADimensionMayTakeSeveralAxesAndSkipElements) {
  constexpr int kRows = 11, kColumns = 19, kDepth = 64, kFilters = 64;
  const Dim H("H"), W("W"), P("P"), Q("Q");
  KernelBuilder kernel("patches");
  const Tensor x = kernel.input("x", bf16, {H, W, K}), b = kernel.input("b", bf16, {N, K});
  const Index p = origin(P) + local_position(M) / 8, q = origin(Q) + local_position(M) % 8;
  const Tile total = iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
    return mma(read(x, {.at = {{H, p * 3 - 2}, {W, q * 2 - 1}}}), read(b), acc);
  });
  write(kernel.output("y", f32, {P, Q, N}), total, {.at = {{P, p}, {Q, q}}});
  Schedule schedule = Schedule().tile({{P, 4}, {Q, 8}, {K, 32}}).waves({{N, 4}});
  schedule.stage({"x"}, {.ahead = 1, .by = producer_on(device())});
  schedule.stage({"b"}, {.ahead = 1, .by = producer_on(device()), .non_temporal = true});
  if (!on_amd()) schedule.stage({"y"}).cut(N, 2);

  const Numbers image = integers(bf16, {kRows, kColumns, kDepth}, 1),
                weights = integers(bf16, {kFilters, kDepth}, 2);
  Array y = poisoned(f32, {6, 11, kFilters});
  const CompiledKernel compiled =
      run(kernel.finish(), schedule, {{"x", image}, {"b", weights}, {"y", y}}, {.shape = {{M, 32}}});
  EXPECT_TRUE(same_bits(y, tabulate(f32, y.shape(), [&](int i, int j, int n) {
                          const int h = 3 * i - 2, w = 2 * j - 1;
                          if (h < 0 || h >= kRows || w < 0 || w >= kColumns) return 0.0;
                          return sum_over(0, kDepth, [&](int k) { return image(h, w, k) * weights(n, k); });
                        })));
  EXPECT_THAT(compiled.explain().notes, Each(Not(HasSubstr("not staged"))));
  if (on_simulator()) {
    EXPECT_EQ(count_in_ptx(compiled, "ld.shared"), 0);
    EXPECT_EQ(count_in_ptx(compiled, "evict_first"), count_in_ptx(compiled, "tensor.2d"));
  }
}

TEST_P(Boxes, OfAnOutputMayBeCutIntoSingleRows) {
  KernelBuilder kernel("rows");
  write(kernel.output("y", f32, {M, N}), read(kernel.input("x", f32, {M, N})));
  const Array x = integers(f32, {7, 128}, 1);
  Array y = poisoned(f32, x.shape());
  run(kernel.finish(), Schedule().tile({{M, 4}}).stage({"y"}).cut(M, 4), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, x));
}

SWELL_DEVICE_SUITE(Rings);

TEST_P(Rings, KeepTheZerosOfRowsPastTheEnd) {
  // The rows that lie past the end of a do exist in c, which shows what they were read as.
  KernelBuilder kernel("padded");
  const Tensor a = kernel.input("a", bf16, {L, K}), b = kernel.input("b", bf16, {N, K});
  write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
          return mma(read(a, {.at = {{L, position(M)}}}), read(b), acc);
        }));
  Schedule schedule = Schedule().tile({{M, 64}, {N, 64}, {K, 128}}).waves({{N, 4}}).overlap_products();
  schedule.stage({"a", "b"}, {.ahead = 1, .by = Role::producer}).cluster(M, 2).persistent();
  const int n = on_gpu() ? 9000 : 64, depth = on_gpu() ? 1000 : 520;
  const CompiledKernel compiled = compile(
      kernel.finish(), schedule, {.target = device().target(), .shape = {{M, 128}, {N, n}, {K, depth}}});
  expect_assembles(compiled);
  const Array weights = integers(bf16, {n, depth}, 1);
  for (const int rows : {1, 9, 24, 25, 33, 48, 49, 57, 64, 100}) {
    const Numbers tokens = integers(bf16, {rows, depth}, rows);
    Array c = poisoned(f32, {128, n});
    compiled.run(device(), {{"a", tokens}, {"b", weights}, {"c", c}});
    const Array padded =
        tabulate(bf16, {128, depth}, [&](int m, int k) { return m < rows ? tokens(m, k) : 0; });
    EXPECT_TRUE(same_bits(c, product_of(padded, weights))) << rows << " rows";
  }
  if (on_cpu()) return;
  // One for the whole tile, one for the shorter ones, and one for the ragged last step.
  EXPECT_EQ(count_in_ptx(compiled, "expect_tx"), 3);
}

class RaggedRings : public DeviceTest {
 protected:
  /// Both operands may be ragged, and the product shows what their rows past the end were read as. `shift`
  /// moves b's tiles off the multiples of their extent.
  void expect_zeros(int cluster, int shift) const {
    const Dim P("P");
    KernelBuilder kernel("padded");
    const Tensor a = kernel.input("a", bf16, {L, K}), b = kernel.input("b", bf16, {P, K});
    write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
            return mma(read(a, {.at = {{L, position(M)}}}), read(b, {.at = {{P, position(N) + shift}}}), acc);
          }));
    Schedule schedule = Schedule().tile({{M, 64}, {N, 96}, {K, 64}}).waves({{M, 4}}).overlap_products();
    schedule.stage({"a", "b"}, {.ahead = 1, .by = Role::producer}).cluster(M, cluster);
    const int depth = on_gpu() ? 1024 : 320;
    const CompiledKernel compiled = compile(
        kernel.finish(), schedule, {.target = device().target(), .shape = {{M, 128}, {N, 192}, {K, depth}}});
    expect_assembles(compiled);
    for (const auto& [m, n] : {std::pair(128, 192),
                               {67, 97},
                               {1, 5},
                               {64, 96},
                               {127, 120},
                               {70, 143},
                               {13, 144},
                               {65, 150},
                               {99, 191}}) {
      const Numbers tokens = integers(bf16, {m, depth}, m), weights = integers(bf16, {n, depth}, n);
      Array c = poisoned(f32, {128, 192});
      compiled.run(device(), {{"a", tokens}, {"b", weights}, {"c", c}});
      const Array padded_a =
                      tabulate(bf16, {128, depth}, [&](int i, int k) { return i < m ? tokens(i, k) : 0; }),
                  padded_b = tabulate(bf16, {192, depth}, [&](int i, int k) {
                    return i + shift < n ? weights(i + shift, k) : 0;
                  });
      EXPECT_TRUE(same_bits(c, product_of(padded_a, padded_b))) << m << " by " << n;
    }
    EXPECT_EQ(occurrences(compiled.text(Form::distributed), " rows="), shift == 0 ? 2 : 4);
  }
};
INSTANTIATE_TEST_SUITE_P(, RaggedRings, testing::Values("sim:sm_90a", "cuda"), device_label);

TEST_P(RaggedRings, ShortenBothOperands) { expect_zeros(1, 0); }

TEST_P(RaggedRings, ShortenWhatAClusterShares) {
  expect_zeros(2, 0);
  expect_zeros(4, 0);
}

TEST_P(RaggedRings, RoundUpATileThatStartsAnywhere) {
  expect_zeros(1, 3);
  expect_zeros(2, 3);
}

TEST_P(Rings, LeaveTheirPlaceToTheOutputUnlessAnotherTileFollows) {
  const Array a = integers(bf16, {130, 456}, 1), b = integers(bf16, {128, 456}, 2);
  Schedule schedule = Schedule().tile({{M, 128}, {N, 128}, {K, 64}}).waves({{N, 8}}).overlap_products();
  // 192 KiB of slots, and 64 of output.
  schedule.stage({"a", "b"}, {.ahead = 5, .by = Role::producer}).stage({"c"}).cluster(M, 2);
  Array c = poisoned(f32, {130, 128});
  const Arguments arguments = {{"a", a}, {"b", b}, {"c", c}};
  run(matmul(), schedule, arguments);
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
  if (on_cpu()) return;
  EXPECT_THAT([&] { run(matmul(), schedule.persistent(), arguments, {.dynamic = {M}}); },
              testing::ThrowsMessage<Error>(HasSubstr("bytes of shared memory")));
}

}  // namespace
}  // namespace swell::test
