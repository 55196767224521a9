#include <algorithm>
#include <array>
#include <limits>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Reductions : public DeviceTest {
 protected:
  /// Reduces x[M, N] along one dimension in a loop. Zeros from outside x would win the maximum of -x and the
  /// minimum of x, and ones would spoil the sum.
  void check(Scalar type, bool along_rows, const Schedule& schedule, const JitOptions& options = {}) const {
    const Dim &kept = along_rows ? M : N, &reduced = along_rows ? N : M;
    KernelBuilder kernel("reduce");
    const Tensor input = kernel.input("x", type, {M, N});
    const Tiles initial = {zeros(type, {kept}), zeros(type, {kept}), full(type, {kept}, 1000)};
    const Tiles totals = iterate(reduced, initial, [&](const Tiles& so_far) {
      const Tile x = read(input);
      return Tiles{so_far[0] + sum(x + 1, reduced), maximum(so_far[1], max(1000 - x, reduced)),
                   minimum(so_far[2], min(x, reduced))};
    });
    write(kernel.output("sum", type, {kept}), totals[0]);
    write(kernel.output("max", type, {kept}), totals[1]);
    write(kernel.output("min", type, {kept}), totals[2]);

    const Array x = integers(type, {37, 75}, 1, 1, 900);
    const Numbers lines = along_rows ? x : transposed(x);
    const Shape shape = {lines.array().shape()[0]};
    const auto length = static_cast<int>(lines.array().shape()[1]);
    Array sums = poisoned(type, shape), highest = sums, lowest = sums;
    run(kernel.finish(), schedule, {{"x", x}, {"sum", sums}, {"max", highest}, {"min", lowest}}, options);
    const auto least = [&](int line) {
      double found = kInfinity;
      for (int i = 0; i < length; ++i) found = std::min(found, lines(line, i));
      return found;
    };
    const auto total = [&](int line) {
      return sum_over(0, length, [&](int i) { return lines(line, i) + 1; });
    };
    SCOPED_TRACE(to_string(schedule));
    EXPECT_TRUE(same_bits(sums, tabulate(type, shape, total)));
    EXPECT_TRUE(same_bits(highest, tabulate(type, shape, [&](int line) { return 1000 - least(line); })));
    EXPECT_TRUE(same_bits(lowest, tabulate(type, shape, least)));
  }
};
SWELL_ON_EVERY_DEVICE(Reductions);
SWELL_ON_AMD_EMULATORS(Reductions);

TEST_P(Reductions, OfRowsSkipElementsPastTheEnd) {
  for (const Scalar type : {f32, i32, u32}) check(type, true, Schedule().tile({{M, 16}, {N, 32}}));
}

TEST_P(Reductions, OfColumnsSkipElementsPastTheEnd) {
  for (const Scalar type : {f32, i32, u32}) check(type, false, Schedule().tile({{M, 16}, {N, 32}}));
}

TEST_P(Reductions, WorkWithSizesGivenAtLaunch) {
  for (const bool along_rows : {true, false})
    check(f32, along_rows, Schedule().tile({{M, 8}, {N, 64}}), {{M, N}});
}

TEST_P(Reductions, WorkForAnyTileAndNumberOfWaves) {
  for (const auto& [m, n, waves] : {std::array{1, 1, 1}, {1, 512, 8}, {3, 24, 2}, {48, 5, 3}, {64, 2, 16}}) {
    for (const bool along_rows : {true, false})
      check(i32, along_rows, Schedule().tile({{M, m}, {N, n}}).waves({{M, waves}}));
  }
}

TEST_P(Reductions, KeepInfinitiesAndNan) {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<double> values = {-kInfinity, -kInfinity, -kInfinity, kInfinity, kInfinity, kInfinity,
                                      1,          nan,        2,          -0.0,      0.0,       -0.0};
  const Array x = Array::from_doubles(f32, {4, 3}, values);
  Array sums = poisoned(f32, {4}), highest = sums, lowest = sums;
  KernelBuilder kernel("special");
  const Tile tile = read(kernel.input("x", f32, {M, N}));
  write(kernel.output("sum", f32, {M}), sum(tile, N));
  write(kernel.output("max", f32, {M}), max(tile, N));
  write(kernel.output("min", f32, {M}), min(tile, N));
  run(kernel.finish(), Schedule().tile({{N, 8}}),
      {{"x", x}, {"sum", sums}, {"max", highest}, {"min", lowest}});
  EXPECT_TRUE(same_bits(sums, vector_of(f32, {-kInfinity, kInfinity, nan, 0.0})));
  EXPECT_TRUE(same_bits(highest, vector_of(f32, {-kInfinity, kInfinity, nan, 0.0})));
  EXPECT_TRUE(same_bits(lowest, vector_of(f32, {-kInfinity, kInfinity, nan, -0.0})));
}

TEST_P(Reductions, BroadcastBackOverRowsAndColumns) {
  const Numbers x = integers(f32, {21, 45}, 2);
  Array y = poisoned(f32, {21, 45});
  KernelBuilder kernel("centre");
  const Tile tile = read(kernel.input("x", f32, {M, N}));
  write(kernel.output("y", f32, {M, N}), tile - sum(tile, N) * 2 + sum(tile, M) * 3 + sum(sum(tile, M), N));
  run(kernel.finish(), Schedule().tile({{M, 32}, {N, 64}}), {{"x", x}, {"y", y}});
  const auto row = [&](int m) { return sum_over(0, 45, [&](int n) { return x(m, n); }); };
  const auto column = [&](int n) { return sum_over(0, 21, [&](int m) { return x(m, n); }); };
  EXPECT_TRUE(same_bits(y, tabulate(f32, {21, 45}, [&](int m, int n) {
                          return x(m, n) - row(m) * 2 + column(n) * 3 + sum_over(0, 21, row);
                        })));
}

TEST_P(Reductions, TakeAMiddleDimension) {
  const Numbers x = integers(i32, {5, 13, 20}, 3);
  Array y = poisoned(i32, {20, 5});
  KernelBuilder kernel("middle");
  write(kernel.output("y", i32, {N, B}), sum(read(kernel.input("x", i32, {B, M, N})), M));
  run(kernel.finish(), Schedule().tile({{B, 4}, {M, 16}, {N, 8}}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {20, 5}, [&](int n, int b) {
                          return sum_over(0, 13, [&](int m) { return x(b, m, n); });
                        })));
}

TEST_P(Reductions, GiveAScalarThatSteersTheKernel) {
  const Numbers x = integers(i32, {50}, 4, 0, 20);
  Array y = poisoned(i32, {});
  KernelBuilder kernel("steer");
  const Index highest(max(read(kernel.input("x", i32, {N})), N));
  const Tiles total = repeat(0, highest, {zeros(i32, {})},
                             [](const Index& i, const Tiles& so_far) { return Tiles{so_far[0] + i}; });
  write(kernel.output("y", i32, {}), total[0]);
  run(kernel.finish(), Schedule().tile({{N, 256}}), {{"x", x}, {"y", y}});
  const double count = std::ranges::max(x.array().to_doubles());
  EXPECT_EQ(y.as<std::int32_t>()[0], count * (count - 1) / 2);
}

TEST_P(Reductions, BroadcastsMatchDimensionsByName) {
  const Numbers x = integers(bf16, {3, 37}, 5), y = integers(bf16, {19, 3}, 6),
                z = integers(bf16, {}, 7, 2, 3);
  Array out = poisoned(bf16, {37, 3, 19});
  KernelBuilder kernel("broadcast");
  const Tile both = read(kernel.input("x", bf16, {B, M})) - read(kernel.input("y", bf16, {N, B}));
  write(kernel.output("out", bf16, {M, B, N}), both * read(kernel.input("z", bf16, {})));
  run(kernel.finish(), Schedule().tile({{B, 2}, {M, 16}, {N, 16}}),
      {{"x", x}, {"y", y}, {"z", z}, {"out", out}});
  EXPECT_TRUE(same_bits(
      out, tabulate(bf16, {37, 3, 19}, [&](int m, int b, int n) { return (x(b, m) - y(n, b)) * z(0); })));
}

}  // namespace
}  // namespace swell::test
