#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

SWELL_DEVICE_SUITE(Control);
SWELL_ON_AMD_EMULATORS(Control);

/// The element `i` of a tensor along L, as a scalar.
Tile element(const Tensor& tensor, const Index& i) { return read(tensor, {.at = {{L, i}}}); }

TEST_P(Control, ALoopRotatesItsCarriedValues) {
  for (const Scalar type : {i32, i64, bf16}) {
    KernelBuilder kernel("rotate");
    const Index trips(element(kernel.input("trips", i32, {L}), 0));
    const Tile x = read(kernel.input("x", type, {N}));
    const Tiles last = repeat(0, trips, {x, x + 1, x * 2}, [](const Index&, const Tiles& carried) {
      return Tiles{carried[1], carried[2], carried[0]};
    });
    write(kernel.output("y", type, {N}), last[0] - last[1] * 3 + last[2] * 5);
    const Kernel rotate = kernel.finish();
    const Numbers values = integers(type, {300}, 1);
    for (const int count : {-3, 0, 1, 2, 4}) {
      Array y = poisoned(type, {300});
      const Array limit = vector_of(i32, {1.0 * count});
      run(rotate, Schedule().tile({{N, 256}}), {{"trips", limit}, {"x", values}, {"y", y}});
      EXPECT_TRUE(same_bits(y, tabulate(type, {300},
                                        [&](int n) {
                                          std::array all = {values(n), values(n) + 1, values(n) * 2};
                                          std::ranges::rotate(all, all.begin() + std::max(count, 0) % 3);
                                          return all[0] - all[1] * 3 + all[2] * 5;
                                        })))
          << count << " trips";
    }
  }
}

TEST_P(Control, ALoopCarriesScalarsAndBooleans) {
  KernelBuilder kernel("fibonacci");
  const Tiles initial = {zeros(i32, {}), full(i32, {}, 1), position(N) < 3, position(N) >= 3};
  const Tiles last = repeat(-2, origin(N) / 4 - 2, initial, [](const Index& i, const Tiles& carried) {
    return Tiles{carried[1], carried[0] + carried[1] + i, carried[3], carried[2]};
  });
  write(kernel.output("y", i32, {N}), select(last[2], last[0], last[1]));
  Array y = poisoned(i32, {39});
  run(kernel.finish(), Schedule().tile({{N, 4}}), {{"y", y}}, {{N}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {39}, [](int n) {
                          int a = 0, b = 1;
                          for (int i = -2; i < n / 4 - 2; ++i) a = std::exchange(b, a + b + i);
                          return (n < 3) == (n / 4 % 2 == 0) ? a : b;
                        })));
}

TEST_P(Control, ALoopWalksASpanThatTheKernelReads) {
  const std::vector<double> begins = {0, 5, 16, 40, 33, -7, 90, 200, 3},
                            ends = {100, 6, 48, 40, 20, 30, 500, 300, 67};
  const Numbers x = integers(f32, {9, 100}, 2);
  const Array first = vector_of(i32, begins), last = vector_of(i32, ends);
  KernelBuilder kernel("span");
  const Tensor input = kernel.input("x", f32, {M, K});
  const AccessOptions own_row = {.at = {{M, origin(M)}}};
  const Span span(K, Index(read(kernel.input("begin", i32, {M}), own_row)),
                  Index(read(kernel.input("end", i32, {M}), own_row)));
  const Tensor copy = kernel.output("copy", f32, {M, K});
  write(kernel.output("y", f32, {M}), iterate(span, full(f32, {M}, 0.5), [&](const Tile& total) {
          write(copy, read(input));
          return total + sum(read(input) + 1, K);
        }));
  const Kernel spans = kernel.finish();
  const Schedule plain = Schedule().tile({{M, 1}, {K, 16}});
  for (const Schedule& schedule : {plain, Schedule(plain).stage({"x"}, {Memory::registers, 2}),
                                   Schedule(plain).stage({"x", "copy"}).persistent()}) {
    Array y = poisoned(f32, {9}), copied = poisoned(f32, {9, 100});
    run(spans, schedule, {{"x", x}, {"begin", first}, {"end", last}, {"y", y}, {"copy", copied}});
    const auto inside = [&](int m, int k) { return k >= begins[m] && k < ends[m]; };
    EXPECT_TRUE(same_bits(y, tabulate(f32, {9}, [&](int m) {
                            return 0.5 +
                                   sum_over(0, 100, [&](int k) { return inside(m, k) ? x(m, k) + 1 : 0; });
                          })));
    EXPECT_TRUE(same_bits(
        copied, tabulate(f32, {9, 100}, [&](int m, int k) { return inside(m, k) ? x(m, k) : poison(f32); })));
  }
}

TEST_P(Control, AnEmptyDimensionLeavesTheInitialValue) {
  KernelBuilder kernel("empty");
  const Tensor input = kernel.input("x", f32, {M, K});
  write(kernel.output("y", f32, {M}),
        iterate(K, full(f32, {M}, 7), [&](const Tile& total) { return total + sum(read(input), K) + 1; }));
  const Kernel empty = kernel.finish();
  const Array x(f32, {5, 0});
  for (const std::vector<Dim>& dynamic : {std::vector<Dim>(), {K}}) {
    Array y = poisoned(f32, {5});
    run(empty, Schedule().tile({{M, 4}, {K, 32}}).stage({"x"}, {.ahead = 2}), {{"x", x}, {"y", y}},
        {dynamic});
    EXPECT_TRUE(same_bits(y, vector_of(f32, {7, 7, 7, 7, 7})));
  }
}

TEST_P(Control, WritesToAnEmptyTensorDoNotRace) {
  KernelBuilder kernel("empty");
  const Tensor y = kernel.output("y", f32, {M, N});
  // The size of 0 takes the workgroup out of the index.
  write(y, zeros(f32, {M}), {.at = {{M, local_position(M) + origin(M) * size(N)}, {N, 0}}});
  const Array nothing(f32, {64, 0});
  EXPECT_NO_THROW(run(kernel.finish(), Schedule().tile({{M, 32}, {N, 8}}), {{"y", nothing}}));
}

TEST_P(Control, LoopsNestAndFollowEachOther) {
  const Numbers x = integers(i32, {7, 21, 44}, 3);
  KernelBuilder kernel("nested");
  const Tensor input = kernel.input("x", i32, {B, M, K}), output = kernel.output("y", i32, {B, M, K});
  const Tile total = iterate(M, zeros(i32, {B}), [&](const Tile& outer) {
    const Tile rows =
        iterate(K, zeros(i32, {B, M}), [&](const Tile& inner) { return inner + sum(read(input), K); });
    return outer + sum(rows * position(M), M);
  });
  iterate(K, [&] { iterate(M, [&] { write(output, read(input) - total); }); });
  const Kernel nested = kernel.finish();
  const Array expected = tabulate(i32, {7, 21, 44}, [&](int b, int m, int k) {
    return x(b, m, k) -
           sum_over(0, 21 * 44, [&](int i) { return x(b, i / 44, i % 44) * std::floor(i / 44.0); });
  });
  const Schedule plain = Schedule().tile({{B, 2}, {M, 8}, {K, 16}});
  for (const Schedule& schedule : {plain, Schedule(plain).stage({"x"}, {.ahead = 2}).stage({"y"}),
                                   Schedule(plain).stage({"x"}, {.ahead = 1, .by = producer_on(device())})}) {
    Array y = poisoned(i32, {7, 21, 44});
    run(nested, schedule, {{"x", x}, {"y", y}}, {{M}});
    EXPECT_TRUE(same_bits(y, expected)) << to_string(schedule);
  }
}

TEST_P(Control, StagedLoopsNestWithinAStagedLoop) {
  const Numbers x = integers(bf16, {40, 160}, 8), w = integers(bf16, {56, 160}, 9),
                v = integers(f32, {40, 56}, 10);
  KernelBuilder kernel("two_levels");
  const Tensor left = kernel.input("x", bf16, {M, K}), right = kernel.input("w", bf16, {N, K});
  const Tensor weights = kernel.input("v", f32, {M, N});
  write(kernel.output("y", f32, {M}), iterate(N, zeros(f32, {M}), [&](const Tile& total) {
          const Tile weight = read(weights);
          const Tile product = iterate(K, zeros(f32, {M, N}),
                                       [&](const Tile& acc) { return mma(read(left), read(right), acc); });
          return total + sum(product * weight, N);
        }));
  const Kernel nested = kernel.finish();
  const Numbers product = product_of(x.array(), w.array());
  const Array expected = tabulate(
      f32, {40}, [&](int m) { return sum_over(0, 56, [&](int n) { return product(m, n) * v(m, n); }); });
  for (const auto& [outer, inner] : {std::pair(1, 1), {2, 1}, {1, 3}}) {
    const Schedule schedule = Schedule()
                                  .tile({{M, 64}, {N, 16}, {K, 64}})
                                  .waves({{M, 4}})
                                  .stage({"v"}, {.ahead = outer})
                                  .stage({"x", "w"}, {.ahead = inner});
    Array y = poisoned(f32, {40});
    const CompiledKernel compiled = run(nested, schedule, {{"x", x}, {"w", w}, {"v", v}, {"y", y}});
    EXPECT_TRUE(same_bits(y, expected)) << to_string(schedule);
    EXPECT_TRUE(on_cpu() || occurrences(to_string(compiled.explain()), "plain loads") == 0);
  }
}

TEST_P(Control, BothArmsOfABranchFeedALoop) {
  const Numbers x = integers(f32, {6, 50}, 4), choice = vector_of(i32, {1, 0, 0, 5, -1, 2});
  KernelBuilder kernel("branches");
  const Tensor input = kernel.input("x", f32, {M, N});
  const Tile flag = element(kernel.input("choice", i32, {L}), origin(M));
  const Tiles chosen = branch(
      flag > 0, [&] { return Tiles{read(input) * 2, flag}; },
      [&] { return Tiles{broadcast(sum(read(input), N), {N, M}), flag + 3}; });
  const Tiles last = repeat(0, Index(chosen[1]), {chosen[0]}, [](const Index& i, const Tiles& carried) {
    return branch(i % 2 == 0, [&] { return Tiles{carried[0] + 1}; }, [&] { return Tiles{-carried[0] * 2}; });
  });
  write(kernel.output("y", f32, {M, N}), last[0]);
  Array y = poisoned(f32, {6, 50});
  run(kernel.finish(), Schedule().tile({{M, 1}, {N, 64}}), {{"x", x}, {"choice", choice}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(f32, {6, 50}, [&](int m, int n) {
                          double value =
                              choice(m) > 0 ? x(m, n) * 2 : sum_over(0, 50, [&](int i) { return x(m, i); });
                          for (int i = 0; i < (choice(m) > 0 ? choice(m) : choice(m) + 3); ++i)
                            value = i % 2 == 0 ? value + 1 : -value * 2;
                          return value;
                        })));
}

TEST_P(Control, ABranchSkipsStagedReadsAndWrites) {
  const Numbers x = integers(f32, {40, 96}, 5);
  KernelBuilder kernel("skip");
  const Tensor input = kernel.input("x", f32, {M, N}), output = kernel.output("y", f32, {M, N});
  iterate(N, [&] { when((origin(M) / 8 + origin(N) / 32) % 3 != 0, [&] { write(output, -read(input)); }); });
  const Kernel skip = kernel.finish();
  const Array expected = tabulate(
      f32, {40, 96}, [&](int m, int n) { return (m / 8 + n / 32) % 3 != 0 ? -x(m, n) : poison(f32); });
  for (const Role by : {Role::all, producer_on(device())}) {
    Array y = poisoned(f32, {40, 96});
    run(skip,
        Schedule()
            .tile({{M, 8}, {N, 32}})
            .stage({"x"}, {.ahead = 2, .by = by})
            .stage({"y"})
            .cluster(M, cluster_on(device(), 2)),
        {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(y, expected));
  }
}

TEST_P(Control, SwappedAccumulatorsKeepTheirSums) {
  const Numbers a = integers(bf16, {70, 160}, 6), b = integers(bf16, {24, 160}, 7);
  KernelBuilder kernel("alternate");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const Tile zero = zeros(f32, {M, N});
  const Tiles sums = iterate(
      K, {zero, zero}, [&](const Tiles& acc) { return Tiles{acc[1], mma(read(left), read(right), acc[0])}; });
  write(kernel.output("c", f32, {M, N}), sums[1] - sums[0] * 2);
  const Kernel alternate = kernel.finish();
  const Array expected = tabulate(f32, {70, 24}, [&](int m, int n) {
    return sum_over(0, 160, [&](int k) { return a(m, k) * b(n, k) * (k / 32 % 2 == 0 ? 1 : -2); });
  });
  for (const bool overlap : {false, true}) {
    Array c = poisoned(f32, {70, 24});
    run(alternate,
        Schedule()
            .tile({{M, 64}, {N, 16}, {K, 32}})
            .stage({"a", "b"}, {.ahead = 2, .by = producer_on(device())})
            .overlap_products(overlap),
        {{"a", a}, {"b", b}, {"c", c}});
    EXPECT_TRUE(same_bits(c, expected));
  }
}

TEST_P(Control, ALaterPassOverASpanOverwritesAnEarlierOne) {
  KernelBuilder kernel("passes");
  const Tensor output = kernel.output("y", i32, {K});
  repeat(0, 3, {}, [&](const Index& pass, const Tiles& none) {
    iterate(Span(K, pass * 50, pass * 50 + 256), [&] { write(output, broadcast(pass, {K})); });
    return none;
  });
  Array y = poisoned(i32, {356});
  run(kernel.finish(), Schedule().tile({{K, 128}}), {{"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {356}, [](int k) { return std::min(k / 50, 2); })));
}

}  // namespace
}  // namespace swell::test
