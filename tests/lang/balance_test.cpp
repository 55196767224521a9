// Tiles that take equal shares of a dimension.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr int kColumns = 72, kDepth = 200;

Schedule shares_of_48() {
  return Schedule()
      .tile({{M, 48}, {N, 64}, {K, 64}})
      .waves({{N, 4}})
      .stage({"a", "b"}, {.ahead = 2, .by = Role::producer})
      .overlap_products()
      .balance(M, {24, 40, 32});
}

CompiledKernel product_under(const Schedule& schedule, std::vector<DimValue> shape = {}) {
  shape.insert(shape.end(), {{N, kColumns}, {K, kDepth}});
  return compile(matmul(), schedule, {.target = "sm_90a", .shape = shape});
}

class BalancedProducts : public DeviceTest {
 protected:
  /// Batches of each length, with one tile and several, and with a last tile that is short of its share.
  void check(const Schedule& schedule) const {
    SCOPED_TRACE(to_string(schedule));
    const CompiledKernel compiled = product_under(schedule);
    expect_assembles(compiled);
    const Array b = integers(bf16, {kColumns, kDepth}, 1);
    for (const int rows : {0, 1, 24, 25, 40, 41, 49, 97, on_gpu() ? 7001 : 144}) {
      const Array a = integers(bf16, {rows, kDepth}, rows), c = poisoned(f32, {rows, kColumns});
      compiled.run(device(), {{"a", a}, {"b", b}, {"c", c}});
      EXPECT_TRUE(same_bits(c, product_of(a, b))) << rows;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, BalancedProducts, testing::Values("sim:sm_90a", "cuda"), device_label);

TEST_P(BalancedProducts, AreExactWithPlainAndStagedWrites) {
  check(shares_of_48());
  check(shares_of_48().stage({"c"}).cut(M, 3).persistent());
}

TEST_P(BalancedProducts, AreExactInClustersAndTeams) {
  check(shares_of_48().cluster(M, 2).stage({"c"}));
  check(shares_of_48().cluster(N, 2));
  check(shares_of_48().persistent().teams(2));
}

TEST_P(BalancedProducts, AreExactWhenTheSumIsSplit) {
  for (const Reduction reduction :
       {Reduction::ordered, Reduction::cluster, Reduction::stream, Reduction::atomic})
    check(shares_of_48().split(K, 2, reduction));
  check(shares_of_48().waves({{K, 2}}));
}

class BalancedRows : public DeviceTest {};
SWELL_ON_EVERY_DEVICE(BalancedRows);
SWELL_ON_AMD_EMULATORS(BalancedRows);

/// y = make(x's tile, which is staged).
Kernel mapping(const std::function<Tile(const Tile&)>& make) {
  KernelBuilder kernel("mapping");
  const Tile x = read(kernel.input("x", f32, {M, N}));
  atomic_add(kernel.output("y", f32, {M, N}), make(x));
  return kernel.finish();
}

Schedule rows_of_16() { return Schedule().tile({{M, 16}, {N, 32}}).stage({"x"}).balance(M); }

TEST_P(BalancedRows, AreEachVisitedOnceAtTheirOwnPosition) {
  const Kernel kernel = mapping([](const Tile& x) { return x + cast(position(M), f32); });
  for (const int rows : {5, 17, 37}) {
    const Numbers x = integers(f32, {rows, 32}, rows);
    for (const JitOptions& options : {JitOptions{}, JitOptions{.dynamic = {M}}}) {
      const Array y = tabulate(f32, {rows, 32}, [](int, int) { return 100; });
      run(kernel, rows_of_16(), {{"x", x}, {"y", y}}, options);
      EXPECT_TRUE(same_bits(y, tabulate(f32, {rows, 32}, [&](int m, int n) { return 100 + x(m, n) + m; })));
    }
  }
}

TEST(Balance, CompilesOnlyTheLengthsThatALaunchCanTake) {
  const auto lengths = [](const CompiledKernel& kernel) {
    std::vector<int> found;
    for (int n = 8; n <= 48; n += 8) {
      if (count_in_ptx(kernel, "m64n" + std::to_string(n) + "k") > 0) found.push_back(n);
    }
    return found;
  };
  EXPECT_THAT(lengths(product_under(shares_of_48())), testing::ElementsAre(24, 32, 40, 48));
  EXPECT_THAT(lengths(product_under(shares_of_48(), {{M, 60}})), testing::ElementsAre(32));
  EXPECT_THAT(lengths(product_under(shares_of_48(), {{M, 96}})), testing::ElementsAre(48));
}

TEST(Balance, AddsNoLoopsToAnExplanationAndDoesNotSerializeDecodedProducts) {
  const auto explained = [](const std::vector<int>& lengths) {
    const Schedule schedule =
        shares_of_48().tile({{M, 64}, {N, 128}, {K, 256}}).cut(K, 2).persistent().balance(M, lengths);
    return compile(matmul({.format = Format::mxfp4, .layout = DataLayout::sm90_native}), schedule,
                   {.target = "sm_90a", .shape = {{N, 256}, {K, 1024}}})
        .explain();
  };
  const Explanation explanation = explained({56, 48, 40});
  EXPECT_EQ(explanation.loops.size(), explained({}).loops.size());
  if (!explanation.registers) GTEST_SKIP() << explanation.registers_source;
  EXPECT_THAT(explanation.warnings, testing::IsEmpty());
}

TEST(Balance, SaysWhyTheTilesOrTheProductsStayWhole) {
  const auto notes = [](const std::function<Tile(const Tile&)>& make) {
    return compile(mapping(make), rows_of_16(), {.target = "sm_90a", .shape = {{N, 32}}}).explain().notes;
  };
  EXPECT_THAT(notes([](const Tile& x) { return x * 2; }), testing::Not(Contains(HasSubstr("balanced"))));
  EXPECT_THAT(notes([](const Tile& x) { return x - sum(x, M); }),
              Contains(HasSubstr("M is not balanced, because the kernel combines")));
  EXPECT_THAT(notes([](const Tile& x) { return x + cast(local_position(M), f32); }),
              Contains(HasSubstr("uses the origin or the size of its tiles")));
  EXPECT_THAT(product_under(shares_of_48().tile({{M, 64}}).waves({{M, 4}, {N, 1}})).explain().notes,
              Contains(HasSubstr("the products keep their length")));
}

TEST(Balance, RefusesALoopsDimensionAndOddLengths) {
  EXPECT_THAT(error_of([] { product_under(shares_of_48().balance(K)); }), HasSubstr("K is not spread"));
  EXPECT_THAT(error_of([] { Schedule().balance(M, {16, 12}); }),
              HasSubstr("is 12; it must be a positive multiple of 8"));
  EXPECT_THAT(error_of([] { Schedule().balance(M, {8, 16, 24, 32, 40, 48, 56, 64}); }),
              HasSubstr("number of lengths"));
}

}  // namespace
}  // namespace swell::test
