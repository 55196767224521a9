// The plans that gemm makes from the tilings that were timed on an H100.
#include <gmock/gmock.h>

#include <map>
#include <set>

#include "common/kernels.h"
#include "common/numbers.h"
#include "gemm_fit_sm_90a.h"
#include "gemm_kernel.h"
#include "gemm_on_device.h"
#include "gemm_reference.h"
#include "gemm_schedule.h"

namespace swell::test {
namespace {

using kernels::GemmProblem;
using kernels::Products;
using testing::HasSubstr;

struct Kind {
  Products products;
  Format a, b;
  Scaling scaling = Scaling::none;
  Accumulate accumulate = Accumulate::precise;
  std::int64_t k = 1096;

  Scaling a_scaling() const { return scaling == Scaling::block128 ? Scaling::row_block128 : scaling; }
  Scaling b_scaling() const { return b == Format::mxfp4 ? Scaling::none : scaling; }

  GemmProblem problem(std::int64_t m, std::int64_t n, std::int64_t depth) const {
    const DataLayout native = a == Format::bf16 ? DataLayout::sm90_native : DataLayout::sm90_native_fp8;
    return {.target = "sm_90a",
            .a = {.format = a, .scaling = a_scaling()},
            .b = {.format = b,
                  .layout = b == Format::mxfp4 ? native : DataLayout::row_major,
                  .scaling = b_scaling()},
            .m = m,
            .n = n,
            .k = depth,
            .k_multiple = depth,
            .scales_by_block = products == Products::scales_by_block,
            .accumulate = accumulate};
  }
};

constexpr std::array<Kind, 8> kKinds = {{
    {Products::decoded, Format::bf16, Format::mxfp4, Scaling::none, Accumulate::exact, 1120},
    {Products::wide, Format::bf16, Format::bf16},
    {Products::narrow, Format::e4m3, Format::e4m3, Scaling::tensor, Accumulate::fast, 1104},
    {Products::promoted, Format::e4m3, Format::e4m3, Scaling::row, Accumulate::precise, 1104},
    // A longer sum of these would outgrow the tensor cores' 14 bits.
    {Products::narrow_decoded, Format::e4m3, Format::mxfp4, Scaling::row, Accumulate::fast, 544},
    {Products::scales_by_block, Format::e4m3, Format::e4m3, Scaling::block128, Accumulate::precise, 1024},
    {Products::scales_by_row, Format::e4m3, Format::e4m3, Scaling::block128, Accumulate::precise, 1024},
    {Products::loaded_scales, Format::e4m3, Format::e4m3, Scaling::block128, Accumulate::precise, 1104},
}};

/// The schedule of one of a tiling's plans. Successive ways take turns with the kinds of split, the depths of
/// ring, and one round of tiles or many.
Schedule schedule_of(GemmProblem problem, const kernels::Tiling& tiling, std::size_t way) {
  std::map<std::pair<Reduction, bool>, kernels::GemmPlan> kinds;
  for (const kernels::GemmPlan& plan : plans_for(problem, std::span(&tiling, 1)))
    kinds.try_emplace({plan.reduce, plan.parts > 1}, plan);
  const kernels::GemmPlan plan = std::next(kinds.begin(), way % kinds.size())->second;
  problem.m = plan.parts == 1 && way % 2 == 0 ? 1 << 20 : tiling.tile[0];
  const int stages = kernels::kRingDepths.at(way / 2 % kernels::kRingDepths.size());
  return kernels::gemm_schedule(with_plan(problem, plan, stages)).accumulate(problem.accumulate);
}

/// Scales by row leave some out.
std::vector<kernels::Tiling> tilings_of(const Kind& kind) {
  std::vector<kernels::Tiling> tilings;
  for (const kernels::GemmPlan& plan :
       plans_for(kind.problem(1, 64, kind.k), fitted_tilings(kind.products))) {
    if (plan.parts == 1) tilings.push_back(*plan.tiling);
  }
  return tilings;
}

class MeasuredTilings : public GemmTest {
 protected:
  /// The GPU runs every tiling, and the simulator a sample.
  void expect_all_exact(Products products) const {
    const Kind& kind = *std::ranges::find(kKinds, products, &Kind::products);
    const std::int64_t m = on_gpu() ? 300 : 44, n = on_gpu() ? 392 : 72;
    const KnownMatrix a = exact_matrix(kind.a, m, kind.k, 1, kind.a_scaling());
    const KnownMatrix b = exact_matrix(kind.b, n, kind.k, 2, kind.b_scaling());
    GemmProblem problem = kind.problem(m, n, kind.k);
    const PackedMatrix weights = pack(b.matrix, problem.b.layout);
    TensorView tokens = a.matrix;
    const Array scales = problem.scales_by_block ? transposed(a.matrix.part("_scale")) : Array();
    if (problem.scales_by_block) tokens.parts[1] = {scales.view().data, f32, tokens.parts[1].shape, {1, m}};
    const std::array expected = {product_of(a, b, bf16), product_of(a, b, f32)};
    const std::vector<kernels::Tiling> tilings = tilings_of(kind);
    for (std::size_t i = 0; i < tilings.size(); i += on_gpu() ? 1 : 13) {
      const Array& right = expected.at(i % 3 / 2);
      problem.c = right.type();
      const Schedule schedule = schedule_of(problem, tilings[i], i);
      const Array c = all_nan(problem.c, {m, n});
      const Arguments arguments = {{"a", tokens}, {"b", weights}, {"c", c}};
      JitKernel(kernels::gemm_kernel(problem.a, problem.b, problem.c), schedule, {.dynamic = {M}})
          .variant("sm_90a", arguments)
          .run(device(), arguments);
      EXPECT_TRUE(c == right) << to_string(schedule);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, MeasuredTilings, testing::Values("sim:sm_90a", "cuda"), device_label);

TEST_P(MeasuredTilings, OfDecodedProductsAreExact) { expect_all_exact(Products::decoded); }
TEST_P(MeasuredTilings, Of16BitProductsAreExact) { expect_all_exact(Products::wide); }
TEST_P(MeasuredTilings, OfFast8BitProductsAreExact) { expect_all_exact(Products::narrow); }
TEST_P(MeasuredTilings, OfPrecise8BitProductsAreExact) { expect_all_exact(Products::promoted); }
TEST_P(MeasuredTilings, OfDecoded8BitProductsAreExact) { expect_all_exact(Products::narrow_decoded); }
TEST_P(MeasuredTilings, WithScalesByBlockAreExact) { expect_all_exact(Products::scales_by_block); }
TEST_P(MeasuredTilings, WithScalesByRowAreExact) { expect_all_exact(Products::scales_by_row); }
TEST_P(MeasuredTilings, WithLoadedScalesAreExact) { expect_all_exact(Products::loaded_scales); }

TEST(GemmPlans, FitTheChipWithAWideOutputAndABias) {
  for (const Kind& kind : kKinds) {
    // `compile` would lay the scales out row by row.
    if (kind.products == Products::scales_by_block) continue;
    std::size_t way = 2;
    for (const kernels::Tiling& tiling : tilings_of(kind)) {
      GemmProblem problem = kind.problem(0, 512, kind.k);
      problem.c = f32;
      const Schedule schedule = schedule_of(problem, tiling, way++);
      EXPECT_NO_THROW(compile(kernels::gemm_kernel(problem.a, problem.b, f32, bf16), schedule,
                              {.target = "sm_90a", .shape = {{N, 512}, {K, kind.k}}}))
          << to_string(schedule);
    }
  }
}

TEST(GemmPlans, AreAtMostEightForBatchesUpTo512) {
  for (const Kind& kind : kKinds) {
    for (const std::int64_t n : {1024, 14336}) {
      std::set<std::string> schedules;
      GemmProblem problem = kind.problem(0, n, 8 * kind.k);
      problem.memo = std::make_shared<kernels::PlanMemo>();
      for (std::int64_t m = 0; m <= 512; ++m) {
        problem.m = m;
        schedules.insert(to_string(kernels::gemm_schedule(problem)));
      }
      EXPECT_GE(schedules.size(), 4);
      EXPECT_LE(schedules.size(), 8);
    }
  }
}

TEST(GemmPlans, AreTheSameWhenRemembered) {
  const auto memo = std::make_shared<kernels::PlanMemo>();
  for (const Kind& kind : kKinds) {
    for (const auto [m, n] : {std::array{5, 1024}, {300, 1024}, {700, 1024}, {90, 5120}}) {
      GemmProblem problem = kind.problem(m, n, 8 * kind.k);
      const std::string fresh = to_string(kernels::gemm_schedule(problem));
      problem.memo = memo;
      EXPECT_EQ(to_string(kernels::gemm_schedule(problem)), fresh);
    }
  }
  EXPECT_EQ(memo->chosen.size(), 2 * kKinds.size());
}

TEST(GemmPlans, SplitFewTilesAndFollowTheBatch) {
  const auto planned = [](std::size_t kind, std::int64_t m, std::int64_t n, std::int64_t k) {
    return kernels::planned_for_sm_90a(kKinds.at(kind).problem(m, n, k));
  };
  EXPECT_GT(planned(1, 90, 1024, 16384).split_k, 1);
  EXPECT_EQ(planned(1, 90, 16384, 1024).split_k, 1);
  // Tiles of 128 or 256 tokens would multiply 256 rows.
  const std::int64_t tokens = planned(0, 150, 28672, 4096).tile.value_or(std::array<std::int64_t, 3>{256})[0];
  EXPECT_LE(kernels::tiles(150, tokens) * tokens, 192);
}

TEST(GemmPlans, BalanceSmallBatchesWithTheLengthsThatTheyTake) {
  const auto schedule = [](std::int64_t m, bool is_compiled_in) {
    GemmProblem problem = kKinds.front().problem(m, 8192, 8192);
    problem.tile = {128, 128, 128};
    problem.m_is_compiled_in = is_compiled_in;
    return to_string(kernels::gemm_schedule(problem));
  };
  EXPECT_THAT(schedule(100, false), HasSubstr("balance(M, 112, 96, 80)"));
  EXPECT_THAT(schedule(180, true), HasSubstr("balance(M, 96)"));
  EXPECT_THAT(schedule(700, false), testing::Not(HasSubstr("balance")));
}

TEST(GemmPlans, KeepLongProductsWithinSquaresOfScalesAndInDeepRings) {
  for (const std::int64_t n : {8192, 57344}) {
    const std::string schedule = to_string(kernels::gemm_schedule(kKinds.at(5).problem(1024, n, 8192)));
    EXPECT_THAT(schedule, HasSubstr("M=128, N=256"));
    EXPECT_THAT(schedule, HasSubstr("stage(b, shared, ahead=3"));
  }
}

TEST(GemmPlans, GiveWayToAnySetting) {
  const auto schedule = [](const std::string& setting) {
    return compile_gemm("sm_90a", parse_gemm_settings({setting}), {{M, 90}, {N, 1024}, {K, 16384}})
        .explain()
        .schedule;
  };
  EXPECT_THAT(schedule("c=bf16"), HasSubstr("split(K="));
  EXPECT_THAT(schedule("split_k=1"), testing::Not(HasSubstr("split(K=")));
  EXPECT_THAT(schedule("batch_invariant=on"), testing::Not(HasSubstr("split(K=")));
  EXPECT_THAT(schedule("tile=64x64x64"), HasSubstr("K=64, M=64, N=64"));
}

}  // namespace
}  // namespace swell::test
