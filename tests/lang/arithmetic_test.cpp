// Every operation on every pair of edge values, against the host's own arithmetic.
#include <algorithm>
#include <cmath>
#include <limits>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "edge_values.h"

namespace swell::test {
namespace {

template <class Number>
struct Operation {
  std::string name;
  std::function<Tile(const Tile&, const Tile&)> traced;
  std::function<Number(Number, Number)> expected;
};

/// An expression in a and b that means the same for tiles and for the host's numbers.
#define SAME(expression)                                                                                  \
  {#expression, [](const Tile& a, [[maybe_unused]] const Tile& b) { return cast(expression, a.type()); }, \
   [](auto a, [[maybe_unused]] auto b) { return expression; }}

template <class Number>
std::vector<Operation<Number>> with_comparisons(std::vector<Operation<Number>> operations) {
  operations.insert(operations.end(), {SAME(a == b), SAME(a != b), SAME(a < b), SAME(a <= b), SAME(a > b),
                                       SAME(a >= b), SAME(!(a < b)), SAME((a < b) | (a == 1)),
                                       SAME((a < b) & (b > 2)), SAME((a < b) ^ (a > 0))});
  operations.push_back({"select", [](const Tile& a, const Tile& b) { return select(a < 2, a, b); },
                        [](Number a, Number b) { return a < 2 ? a : b; }});
  return operations;
}

double least(double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<double>::quiet_NaN();
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

std::vector<Operation<double>> float_operations(Scalar type) {
  return with_comparisons<double>(
      {SAME(a + b),
       SAME(a - b),
       SAME(a * b),
       SAME(a / b),
       SAME(-a),
       SAME(a + 0),
       SAME(0 - a),
       SAME((0 - a) * b),
       SAME((-b + 0) * a),
       SAME(a * 0),
       SAME(a / 3),
       {"abs", [](const Tile& a, const Tile&) { return abs(a); },
        [](double a, double) { return std::abs(a); }},
       {"minimum", [](const Tile& a, const Tile& b) { return minimum(a, b); }, least},
       {"maximum", [](const Tile& a, const Tile& b) { return maximum(a, b); },
        [](double a, double b) { return -least(-a, -b); }},
       {"unfused", [](const Tile& a, const Tile& b) { return a * b - a; },
        [=](double a, double b) { return rounded(type, a * b) - a; }}});
}

/// Wide enough that no result overflows before it is cut to its type.
__extension__ using Wide = __int128;

std::vector<Operation<Wide>> integer_operations(Scalar type) {
  const int bits = 8 * byte_size(type);
  const auto amount = [=](Wide b) { return b < 0 || b > bits ? bits : static_cast<int>(b); };
  return with_comparisons<Wide>(
      {SAME(a + b),
       SAME(a - b),
       SAME(a * b),
       SAME(-a),
       SAME(a & b),
       SAME(a | b),
       SAME(a ^ b),
       SAME(a / 7),
       SAME(a % 7),
       SAME(a / 8),
       SAME(a / 12),
       SAME(a % 2000000011),
       SAME(a >> 16),
       SAME(a * 0),
       SAME(0 - a),
       {"divide", std::divides(), [](Wide a, Wide b) { return b == 0 ? 0 : a / b; }},
       {"remainder", std::modulus(), [](Wide a, Wide b) { return b == 0 ? a : a % b; }},
       {"by zero", [](const Tile& a, const Tile&) { return a / 0 + a % 0; }, [](Wide a, Wide) { return a; }},
       {"left", [](const Tile& a, const Tile& b) { return a << b; },
        [=](Wide a, Wide b) { return a << amount(b); }},
       {"right", [](const Tile& a, const Tile& b) { return a >> b; },
        [=](Wide a, Wide b) { return a >> amount(b); }},
       {"abs", [](const Tile& a, const Tile&) { return abs(a); },
        [](Wide a, Wide) { return a < 0 ? -a : a; }},
       {"minimum", [](const Tile& a, const Tile& b) { return minimum(a, b); },
        [](Wide a, Wide b) { return std::min(a, b); }},
       {"maximum", [](const Tile& a, const Tile& b) { return maximum(a, b); },
        [](Wide a, Wide b) { return std::max(a, b); }}});
}

Array expected_table(const Array& values, const Operation<double>& operation) {
  const Numbers x = values;
  return tabulate(values.type(), {values.size(), values.size()},
                  [&](int m, int n) { return operation.expected(x(m), x(n)); });
}

Array expected_table(const Array& values, const Operation<Wide>& operation) {
  Array table(values.type(), {values.size(), values.size()});
  for (std::int64_t i = 0; i < table.size(); ++i) {
    set_bits(
        table, i,
        operation.expected(integer_at(values, i / values.size()), integer_at(values, i % values.size())));
  }
  return table;
}

class Arithmetic : public DeviceTest {
 protected:
  template <class Number>
  void check(Scalar type, const std::vector<Operation<Number>>& operations) const {
    const Array values = edge_values(type);
    Arguments arguments = {{"a", values}, {"b", values}};
    std::vector<Array> results;
    KernelBuilder kernel("arithmetic");
    const Tile a = read(kernel.input("a", type, {M})), b = read(kernel.input("b", type, {N}));
    for (const Operation<Number>& operation : operations) {
      write(kernel.output(operation.name, type, {M, N}), broadcast(operation.traced(a, b), {M, N}));
      results.push_back(poisoned(type, {values.size(), values.size()}));
      arguments.emplace(operation.name, results.back());
    }
    run(kernel.finish(), Schedule().tile({{M, 16}, {N, 16}}), arguments);
    for (std::size_t i = 0; i < operations.size(); ++i)
      EXPECT_TRUE(same_bits(results[i], expected_table(values, operations[i]))) << operations[i].name;
  }

  Array applied(const std::function<Tile(const Tile&)>& function, const Array& x) const {
    Array y = poisoned(f32, x.shape());
    KernelBuilder kernel("function");
    write(kernel.output("y", f32, {N}), function(read(kernel.input("x", f32, {N}))));
    run(kernel.finish(), Schedule().tile({{N, 128}}), {{"x", x}, {"y", y}});
    return y;
  }
};
SWELL_ON_EVERY_DEVICE(Arithmetic);
SWELL_ON_AMD_EMULATORS(Arithmetic);

TEST_P(Arithmetic, OnF32RoundsEachOperationOnce) { check(f32, float_operations(f32)); }
TEST_P(Arithmetic, OnF16RoundsEachOperationOnce) { check(f16, float_operations(f16)); }
TEST_P(Arithmetic, OnBf16RoundsEachOperationOnce) { check(bf16, float_operations(bf16)); }
TEST_P(Arithmetic, OnI32WrapsAndNeverTraps) { check(i32, integer_operations(i32)); }
TEST_P(Arithmetic, OnU32WrapsAndNeverTraps) { check(u32, integer_operations(u32)); }
TEST_P(Arithmetic, OnI64WrapsAndNeverTraps) { check(i64, integer_operations(i64)); }

TEST_P(Arithmetic, ChainsOfMinimaOrMaximaKeepTheirNegations) {
  const auto negated = [](Wide a) { return Wide{static_cast<std::int32_t>(-a)}; };
  check<Wide>(i32, {{"least", [](const Tile& a, const Tile& b) { return minimum(minimum(0 - a, b), b ^ 5); },
                     [=](Wide a, Wide b) { return std::min({negated(a), b, b ^ 5}); }},
                    {"most", [](const Tile& a, const Tile& b) { return maximum(a ^ 9, maximum(a, b * -1)); },
                     [=](Wide a, Wide b) { return std::max({a ^ 9, a, negated(b)}); }}});
}

TEST_P(Arithmetic, SquareRootsAreCorrectlyRounded) {
  const Numbers x = edge_values(f32);
  EXPECT_TRUE(same_bits(applied([](const Tile& a) { return sqrt(a); }, x.array()),
                        tabulate(f32, x.array().shape(), [&](int n) { return std::sqrt(x(n)); })));
}

TEST_P(Arithmetic, FusedMultiplyAddsRoundOnce) {
  const Numbers x = edge_values(f32);
  // What is left is the product's rounding error, which two roundings would lose.
  const auto error = [&](int n) {
    const auto a = static_cast<float>(x(n));
    return std::fma(a, 0.1F, static_cast<float>(rounded(f32, x(n) * -0.1F)));
  };
  EXPECT_TRUE(same_bits(applied([](const Tile& a) { return fma(a, 0.1, a * -0.1); }, x.array()),
                        tabulate(f32, x.array().shape(), error)));
}

TEST_P(Arithmetic, ApproximateFunctionsAreCloseAndKeepTheirLimits) {
  const Numbers x = edge_values(f32);
  const auto check_close = [&](Tile (*traced)(const Operand&), double (*exact)(double), double absolute) {
    return close_to(applied([=](const Tile& a) { return traced(a); }, x.array()),
                    tabulate(f32, x.array().shape(), [&](int n) { return exact(x(n)); }), 0x1p-20, absolute);
  };
  EXPECT_TRUE(check_close(exp2, [](double a) { return std::exp2(a); }, 0x1p-148));
  EXPECT_TRUE(check_close(exp2_normal, [](double a) { return a < -126 ? 0 : std::exp2(a); }, 0));
  EXPECT_TRUE(check_close(exp, [](double a) { return std::exp(a); }, 0x1p-148));
  EXPECT_TRUE(check_close(log2, [](double a) { return std::log2(a); }, 0x1p-21));
  EXPECT_TRUE(check_close(reciprocal, [](double a) { return 1 / a; }, 0x1p-148));
  EXPECT_TRUE(check_close(sigmoid, [](double a) { return 1 / (1 + std::exp(-a)); }, 0x1p-126));
}

TEST_P(Arithmetic, IndicesRoundDownAndDoNotWrap) {
  const Numbers x = vector_of(i32, {0, 1, -1, 6, -6, 7, -7, 8, -9, 100, 0x1p31 - 1, -0x1p31});
  const auto down = [](double a, double b) { return std::floor(a / b); };
  const std::vector<std::pair<std::function<Index(const Index&)>, std::function<double(double)>>> cases = {
      {[](const Index& i) { return i / 7; }, [&](double i) { return down(i, 7); }},
      {[](const Index& i) { return i % 7; }, [&](double i) { return i - 7 * down(i, 7); }},
      {[](const Index& i) { return (i - 3) / 8; }, [&](double i) { return down(i - 3, 8); }},
      {[](const Index& i) { return ceil_div(i, 6); }, [](double i) { return std::ceil(i / 6); }},
      {[](const Index& i) { return i * 1001 / 3; }, [&](double i) { return down(i * 1001, 3); }},
      {[](const Index& i) { return max(0 - i, 5) + min(i + 1, 7); },
       [](double i) { return std::max(-i, 5.0) + std::min(i + 1, 7.0); }}};
  for (const auto& each : cases) {
    Array y = poisoned(i64, x.array().shape());
    KernelBuilder kernel("indices");
    write(kernel.output("y", i64, {N}), cast(each.first(Index(read(kernel.input("x", i32, {N})))), i64));
    run(kernel.finish(), Schedule(), {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(y, tabulate(i64, y.shape(), [&](int n) { return each.second(x(n)); })));
  }
}

TEST_P(Arithmetic, AKernelKnowsItsPlace) {
  KernelBuilder kernel("place");
  const Index digits = size(N) * 1000000 + origin(N) * 10000 + extent(N) * 100 + local_position(N);
  write(kernel.output("y", i32, {N}), select(position(N) == 33, tile_size(N), digits));
  const Kernel place = kernel.finish();
  for (const std::vector<Dim>& dynamic : {std::vector<Dim>(), {N}}) {
    Array y = poisoned(i32, {70});
    run(place, Schedule().tile({{N, 32}}), {{"y", y}}, {dynamic});
    EXPECT_TRUE(same_bits(y, tabulate(i32, {70}, [](int n) {
                            return n == 33 ? 32 : 70000000 + n / 32 * 320000 + (n < 64 ? 3200 : 600) + n % 32;
                          })));
  }
}

}  // namespace
}  // namespace swell::test
