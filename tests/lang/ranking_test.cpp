#include "swell/ranking.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/mistakes.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity(),
                 kNan = std::numeric_limits<double>::quiet_NaN();

/// Whether `a` comes strictly before `b`, in falling order or with a `sign` of -1 in rising order.
bool is_better(double a, double b, double sign) {
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(b);
  return a == b ? std::copysign(1, a) * sign > std::copysign(1, b) * sign : a * sign > b * sign;
}

/// The columns of a row, the best first.
std::vector<int> order_of(const Numbers& x, int row, double sign) {
  std::vector<int> columns(x.array().shape()[1]);
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::stable_sort(columns, [&](int a, int b) { return is_better(x(row, a), x(row, b), sign); });
  return columns;
}

class Ranking : public DeviceTest {
 protected:
  void check_order(const Numbers& x, int count, const Schedule& schedule) const {
    const Scalar type = x.array().type();
    const std::int64_t rows = x.array().shape()[0], columns = x.array().shape()[1];
    KernelBuilder kernel("rank");
    const Tile tile = read(kernel.input("x", type, {M, N}));
    write(kernel.output("largest", i32, {M}), arg_max(tile, N));
    write(kernel.output("least", i32, {M}), arg_min(tile, N));
    const Ranked best = top_k(tile, N, K);
    write(kernel.output("values", type, {M, K}), best.values);
    write(kernel.output("positions", i32, {M, K}), best.positions);
    Array largest = poisoned(i32, {rows}), least = largest;
    Array values = poisoned(type, {rows, count}), positions = poisoned(i32, {rows, count});
    run(kernel.finish(), schedule,
        {{"x", x}, {"largest", largest}, {"least", least}, {"values", values}, {"positions", positions}});

    const auto place = [&](int row, int rank) { return rank < columns ? order_of(x, row, 1)[rank] : -1; };
    EXPECT_TRUE(same_bits(largest, tabulate(i32, {rows}, [&](int row) { return place(row, 0); })));
    EXPECT_TRUE(same_bits(least, tabulate(i32, {rows}, [&](int row) { return order_of(x, row, -1)[0]; })));
    EXPECT_TRUE(same_bits(positions, tabulate(i32, {rows, count}, place)));
    EXPECT_TRUE(same_bits(values, tabulate(type, {rows, count}, [&](int row, int rank) {
                            return rank < columns ? x(row, place(row, rank)) : 0;
                          })));
  }
};
SWELL_ON_EVERY_DEVICE(Ranking);
SWELL_ON_AMD_EMULATORS(Ranking);

TEST_P(Ranking, TiesGoToTheEarlierAndMissingElementsNeverWin) {
  check_order(integers(f32, {11, 37}, 1, -9, -1), 5, Schedule().tile({{M, 8}, {N, 64}, {K, 8}}));
  // A row that all waves share.
  check_order(integers(i32, {2, 1500}, 2, 1, 400), 3, Schedule().tile({{M, 1}, {N, 2048}, {K, 4}}));
}

TEST_P(Ranking, NanComesFirstAndRanksBeyondTheEndAreMarked) {
  const Array floats =
      Array::from_doubles(f32, {4, 4},
                          std::vector{1.0, -kNan, kInfinity, kNan, -0.0, 0.0, -0.0, 0.0, -kInfinity,
                                      -kInfinity, -kInfinity, -kInfinity, -1e-40, 1e-40, -3.0, kInfinity});
  const Schedule schedule = Schedule().tile({{M, 4}, {N, 8}, {K, 8}});
  check_order(floats, 6, schedule);
  check_order(Array::from_doubles(i32, {1, 4}, std::vector{-0x1p31, 0x1p31 - 1, -0x1p31, 0x1p31 - 1}), 5,
              schedule);
  check_order(Array::from_doubles(u32, {1, 4}, std::vector{0.0, 0x1p32 - 1, 0x1p31, 7.0}), 5, schedule);
}

TEST_P(Ranking, PrefixSumsCarryOnThroughALoop) {
  const Numbers x = integers(i32, {5, 150}, 3);
  for (const std::int64_t tile : {1, 48, 256}) {
    KernelBuilder kernel("running");
    const Tensor input = kernel.input("x", i32, {M, N}), output = kernel.output("y", i32, {M, N});
    iterate(N, zeros(i32, {M}), [&](const Tile& before) {
      const Tile own = read(input) + 1;
      write(output, before + prefix_sum(own, N));
      return before + sum(own, N);
    });
    const std::int64_t length = tile == 1 ? 3 : 150;
    const Array part = tabulate(i32, {5, length}, [&](int m, int n) { return x(m, n); });
    Array y = poisoned(i32, {5, length});
    run(kernel.finish(), Schedule().tile({{M, 4}, {N, tile}}), {{"x", part}, {"y", y}});
    EXPECT_TRUE(same_bits(
        y, tabulate(i32, {5, length},
                    [&](int m, int n) { return sum_over(0, n + 1, [&](int i) { return x(m, i) + 1; }); })))
        << tile;
  }
}

TEST_P(Ranking, PrefixSumsRunDownColumnsAndKeepTheSignOfZero) {
  const Numbers random = integers(f32, {21, 6}, 4);
  const Numbers x = tabulate(f32, {21, 6}, [&](int m, int n) { return n == 0 ? -0.0 : random(m, n) + 0.5; });
  KernelBuilder kernel("down");
  write(kernel.output("y", f32, {M, N}), prefix_sum(read(kernel.input("x", f32, {M, N})), M));
  Array y = poisoned(f32, {21, 6});
  run(kernel.finish(), Schedule().tile({{M, 32}, {N, 4}}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(f32, {21, 6}, [&](int m, int n) {
                          return n == 0 ? -0.0 : sum_over(0, m + 1, [&](int i) { return x(i, n); });
                        })));
}

TEST(RankingMistakes, NameTheirCause) {
  const KernelBuilder kernel("mistaken");
  const Tile tile = zeros(f32, {M, N});
  EXPECT_TRUE(refused([&] { arg_max(tile, K); }, {"no dimension K", "arg_max"}));
  EXPECT_TRUE(refused([&] { prefix_sum(cast(tile, bf16), N); }, {"prefix_sum", "bf16", "cast"}));
  EXPECT_TRUE(refused([&] { top_k(tile, N, M); }, {"already has the dimension M"}));
}

}  // namespace
}  // namespace swell::test
