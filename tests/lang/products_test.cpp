#include <array>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

/// The numbers of `stored`, a dense transpose, with the axes that they had before.
ArrayView transposed_view(const Array& stored) {
  const Shape& shape = stored.shape();
  return {stored.view().data, stored.type(), {shape[1], shape[0]}, {1, shape[1]}};
}

class Products : public DeviceTest {
 protected:
  bool has_little_shared() const { return device().target() == "gfx942"; }
  Staging two_ahead() const { return {.ahead = 2, .by = producer_on(device())}; }

  CompiledKernel check_matmul(const Schedule& schedule, int m, int n, int k,
                              const JitOptions& options = {}) const {
    const Array a = integers(bf16, {m, k}, 1), b = integers(bf16, {n, k}, 2);
    Array c = poisoned(f32, {m, n});
    CompiledKernel compiled = run(matmul(), schedule, {{"a", a}, {"b", b}, {"c", c}}, options);
    EXPECT_TRUE(same_bits(c, product_of(a, b))) << to_string(schedule);
    return compiled;
  }

  /// Operands whose rows lie next to each other, either declared so or given as views.
  CompiledKernel check_transposed(Scalar type, bool flip_a, bool flip_b, bool declared,
                                  const Schedule& schedule) const {
    const Array a = integers(type, {136, 104}, 3), b = integers(type, {200, 104}, 4);
    const Array a_stored = transposed(a), b_stored = transposed(b);
    const auto view = [&](const Array& plain, const Array& stored, bool flip) {
      return !flip ? plain.view() : declared ? stored.view() : transposed_view(stored);
    };
    KernelBuilder kernel("transposed");
    const Tensor left = kernel.input("a", type, flip_a && declared ? std::vector{K, M} : std::vector{M, K});
    const Tensor right = kernel.input("b", type, flip_b && declared ? std::vector{K, N} : std::vector{N, K});
    write(kernel.output("c", f32, {M, N}),
          iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) { return mma(read(left), read(right), acc); }));
    Array c = poisoned(f32, {136, 200});
    CompiledKernel compiled =
        run(kernel.finish(), schedule,
            {{"a", view(a, a_stored, flip_a)}, {"b", view(b, b_stored, flip_b)}, {"c", c}});
    EXPECT_TRUE(same_bits(c, product_of(a, b))) << flip_a << flip_b << declared << " " << to_string(schedule);
    return compiled;
  }

  /// No thread loads an operand: the copy engine brings it, and the tensor cores read it where it lands.
  void expect_in_place(const CompiledKernel& compiled) const {
    if (on_cpu() || on_amd()) return;
    EXPECT_EQ(count_in_ptx(compiled, "ld.global") + count_in_ptx(compiled, "ld.shared"), 0);
  }
};
SWELL_ON_EVERY_DEVICE(Products);
SWELL_ON_AMD_EMULATORS(Products);

TEST_P(Products, FitManyTilesAndArrangementsOfWaves) {
  const std::vector<std::array<int, 5>> shapes = {{64, 8, 16, 4, 1},   {8, 64, 48, 1, 4},
                                                  {128, 24, 32, 4, 1}, {192, 40, 64, 12, 1},
                                                  {64, 224, 32, 4, 2}, {64, 320, 16, 4, 1}};
  for (const auto& [m, n, k, m_waves, n_waves] : shapes) {
    const Schedule schedule = Schedule()
                                  .tile({{M, columns_on(device(), m)}, {N, columns_on(device(), n)}, {K, k}})
                                  .waves({{M, m_waves}, {N, n_waves}});
    check_matmul(schedule, m + 3, n + 5, 2 * k + 7);
    check_matmul(Schedule(schedule).stage({"a", "b"}, {.ahead = 1}), m + 3, n + 5, 2 * k + 8);
  }
}

TEST_P(Products, TakeTransposedOperandsInPlace) {
  const Schedule staged =
      Schedule().tile({{M, 128}, {N, 128}, {K, 32}}).waves({{M, 8}}).stage({"a", "b"}, two_ahead());
  for (const bool declared : {true, false}) {
    expect_in_place(check_transposed(bf16, true, false, declared, staged));
    expect_in_place(check_transposed(f16, false, true, declared, staged));
    expect_in_place(check_transposed(bf16, true, true, declared, staged));
  }
}

TEST_P(Products, TakeTransposedOperandsInPanelsOfEveryWidth) {
  for (const int n : {16, 32, 48, 96, 192})
    expect_in_place(check_transposed(f16, true, true, true,
                                     Schedule().tile({{M, 64}, {N, n}, {K, 64}}).stage({"a", "b"})));
  check_transposed(bf16, true, true, true,
                   Schedule()
                       .tile({{M, has_little_shared() ? 64 : 128}, {N, 64}, {K, 64}})
                       .waves({{N, 4}, {M, 2}, {K, 2}})
                       .stage({"a", "b"}));
}

TEST_P(Products, TakeTransposedOperandsWithoutStaging) {
  for (const bool declared : {true, false})
    check_transposed(bf16, true, true, declared, Schedule().tile({{M, 64}, {N, 32}, {K, 32}}));
}

TEST_P(Products, AddThePartialSumsOfWavesThatSplitK) {
  for (const int k_waves : {2, 3, 4}) {
    if (k_waves == 4 && has_little_shared()) continue;
    const Schedule schedule =
        Schedule().tile({{M, 16}, {N, 64}, {K, 32 * k_waves}}).waves({{N, 4}, {K, k_waves}});
    check_matmul(schedule, 19, 70, 301);
    check_matmul(Schedule(schedule).stage({"a", "b"}, two_ahead()).overlap_products().persistent(), 35, 130,
                 296);
  }
}

TEST_P(Products, CountTheAccumulatorOnceWhereWavesSplitK) {
  const Array a = integers(bf16, {70, 96}, 5), b = integers(bf16, {12, 96}, 6);
  const Numbers start = integers(f32, {12}, 7), product = product_of(a, b);
  KernelBuilder kernel("started");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const Tile initial = broadcast(read(kernel.input("start", f32, {N})), {M, N});
  write(kernel.output("c", f32, {M, N}),
        iterate(K, initial, [&](const Tile& acc) { return mma(read(left), read(right), acc + 1); }));
  Array c = poisoned(f32, {70, 12});
  run(kernel.finish(),
      Schedule().tile({{M, 64}, {N, columns_on(device(), 8)}, {K, 32}}).waves({{M, 4}, {K, 2}}),
      {{"a", a}, {"b", b}, {"start", start}, {"c", c}});
  EXPECT_TRUE(
      same_bits(c, tabulate(f32, {70, 12}, [&](int m, int n) { return product(m, n) + start(n) + 3; })));
}

TEST_P(Products, MaskComputedOperandsPastTheEnd) {
  const Numbers a = integers(f16, {30, 41}, 8, 1, 2), b = integers(f16, {9, 41}, 9),
                factors = integers(f32, {30}, 10, 1, 5);
  KernelBuilder kernel("computed");
  const Tensor left = kernel.input("a", f16, {M, K}), right = kernel.input("b", f16, {N, K});
  const Tile factor = read(kernel.input("factors", f32, {M}));
  // Past the end the quotient is infinite. The second factor changes from step to step.
  write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
          return mma(scaled(2 / read(left), factor), scaled(read(right) + 1, cast(origin(K) + 1, f32)), acc);
        }));
  Array c = poisoned(f32, {30, 9});
  run(kernel.finish(), Schedule().tile({{M, 64}, {N, columns_on(device(), 8)}, {K, 16}}),
      {{"a", a}, {"b", b}, {"factors", factors}, {"c", c}}, {{K}});
  EXPECT_TRUE(same_bits(c, tabulate(f32, {30, 9}, [&](int m, int n) {
                          return sum_over(0, 41, [&](int k) {
                            return 2 / a(m, k) * factors(m) * (b(n, k) + 1) * (k - k % 16 + 1);
                          });
                        })));
}

TEST_P(Products, FeedTheNextProduct) {
  const Array x = integers(bf16, {70, 32}, 11, -2, 2), up = integers(bf16, {104, 32}, 12, -2, 2);
  const Array down = integers(bf16, {64, 104}, 13), expected = product_of(product_of(x, up), down);
  KernelBuilder kernel("chain");
  const Tile tokens = read(kernel.input("x", bf16, {M, K}));
  const Tensor first = kernel.input("up", bf16, {L, K}), second = kernel.input("down", bf16, {N, L});
  write(kernel.output("y", f32, {M, N}), iterate(L, zeros(f32, {M, N}), [&](const Tile& acc) {
          return mma(named("hidden", cast(mma(tokens, read(first), zeros(f32, {M, L})), bf16)), read(second),
                     acc);
        }));
  const Kernel chain = kernel.finish();
  const Schedule staged = Schedule().tile({{M, 64}, {L, 32}}).stage({"x", "up", "down"}, two_ahead());
  for (const Schedule& schedule :
       {staged, Schedule(staged).overlap_products().cut(L, 2),
        Schedule(staged).stage({"hidden"}).overlap_products(), Schedule(staged).waves({{M, 4}, {K, 2}}),
        Schedule(staged).waves({{M, 4}, {L, 2}}),
        Schedule().tile({{M, 64}, {L, 32}}).waves({{M, 4}, {N, 2}})}) {
    Array y = poisoned(f32, {70, 64});
    const CompiledKernel compiled = run(chain, schedule, {{"x", x}, {"up", up}, {"down", down}, {"y", y}});
    EXPECT_TRUE(same_bits(y, expected)) << to_string(schedule);
    if (on_cpu() || on_amd() || to_string(schedule) != to_string(staged)) continue;
    EXPECT_EQ(count_in_ptx(compiled, "st.shared") + count_in_ptx(compiled, "stmatrix"), 0);
  }
}

TEST_P(Products, AreReducedAlongRowsAndColumns) {
  const Array a = integers(bf16, {100, 32}, 14), b = integers(bf16, {40, 32}, 15);
  const Numbers product = product_of(a, b);
  KernelBuilder kernel("centred");
  const Tile c =
      mma(read(kernel.input("a", bf16, {M, K})), read(kernel.input("b", bf16, {N, K})), full(f32, {M, N}, 1));
  write(kernel.output("y", f32, {N, M}), c - sum(c, M) + sum(c, N) * 2);
  const Kernel centred = kernel.finish();
  const Array expected = tabulate(f32, {40, 100}, [&](int n, int m) {
    return product(m, n) + 1 - sum_over(0, 100, [&](int i) { return product(i, n) + 1; }) +
           sum_over(0, 40, [&](int i) { return product(m, i) + 1; }) * 2;
  });
  for (const std::vector<DimValue>& waves :
       {std::vector<DimValue>{{M, 4}}, {{M, 8}, {N, 2}}, {{N, 4}, {K, 2}}}) {
    if (waves.back().dim.name() == "K" && has_little_shared()) continue;
    Array y = poisoned(f32, {40, 100});
    run(centred, Schedule().tile({{M, 128}, {N, 64}}).waves(waves), {{"a", a}, {"b", b}, {"y", y}});
    EXPECT_TRUE(same_bits(y, expected));
  }
}

TEST_P(Products, RunInClustersWithSurplusTiles) {
  const Schedule base = Schedule().tile({{M, 64}, {N, 32}, {K, 64}});
  for (const int size : {2, 4}) {
    const CompiledKernel compiled = check_matmul(
        Schedule(base).stage({"a", "b"}, two_ahead()).cluster(N, cluster_on(device(), size)).stage({"c"}), 70,
        132, 264);
    EXPECT_TRUE(on_cpu() || on_amd() || count_in_ptx(compiled, "multicast") > 0);
    check_matmul(Schedule(base)
                     .stage({"a", "b"}, {.ahead = 1})
                     .cluster(M, cluster_on(device(), size))
                     .assume(K % 8 == 0),
                 130, 40, 200, {{M, N, K}});
  }
  check_matmul(Schedule(base).stage({"a", "b"}, two_ahead()).cluster(N, cluster_on(device(), 3)), 70, 100,
               128);
}

TEST_P(Products, RunOnAPersistentGridInBands) {
  const Schedule base = Schedule()
                            .tile({{M, 64}, {N, columns_on(device(), 8)}, {K, 32}})
                            .stage({"a", "b"}, two_ahead())
                            .overlap_products();
  // On a GPU too, there must be more tiles than workgroups.
  const int n = on_gpu() ? 1100 : 52;
  check_matmul(Schedule(base).persistent(), 260, n, 96);
  check_matmul(Schedule(base).persistent(2).bands(M, 2).stage({"c"}), 260, n, 104);
  check_matmul(Schedule(base).persistent().bands(N, 4).cluster(N, cluster_on(device(), 2)), 260, n, 96,
               {{M, N}});
  check_matmul(Schedule(base).bands(N, 3).cluster(M, cluster_on(device(), 2)), 260, n, 32, {{M}});
}

TEST_P(Products, ReadNoUncheckedFactorForALoopThatNeverRuns) {
  const Array a(bf16, {64, 0}), b(bf16, {16, 0}), factors(f32, {0});
  KernelBuilder kernel("idle");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const Tensor factor = kernel.input("factors", f32, {K});
  write(kernel.output("c", f32, {M, N}), iterate(K, zeros(f32, {M, N}), [&](const Tile& acc) {
          return mma(scaled(read(left), read(factor, {.at = {{K, 0}}, .unchecked = true})), read(right), acc);
        }));
  Array c = poisoned(f32, {64, 16});
  run(kernel.finish(), Schedule().tile({{K, 16}}), {{"a", a}, {"b", b}, {"factors", factors}, {"c", c}},
      {{K}});
  EXPECT_TRUE(same_bits(c, Array(f32, {64, 16})));
}

}  // namespace
}  // namespace swell::test
