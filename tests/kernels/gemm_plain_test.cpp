// The H100's schedules for batches of operands that need no decoding.
#include <gmock/gmock.h>

#include "common/kernels.h"
#include "common/numbers.h"
#include "gemm_on_device.h"
#include "gemm_reference.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

class PlainGemm : public GemmTest {};
INSTANTIATE_TEST_SUITE_P(, PlainGemm, testing::Values("sim:sm_90a", "cuda"), device_label);

TEST_P(PlainGemm, IsExactInTilesOfEveryKindOfRow) {
  for (const std::string tile : {"256x176x64", "256x160x64", "128x48x64", "128x96x64"}) {
    const std::vector<std::string> settings = {"b=bf16", "c=bf16", "tile=" + tile, "split_k=1"};
    const CompiledKernel kernel = expect_exact(250, 184, 136, settings);
    EXPECT_EQ(count_in_ptx(kernel, "st.global"), 0) << tile;
    if (on_gpu()) expect_exact(1400, 4104, 136, settings);
  }
  if (!on_gpu()) return;
  for (const std::int64_t m : {60, 130, 256, 1000, 4000}) expect_exact(m, 5760, 200, {"b=bf16", "c=f32"});
}

TEST_P(PlainGemm, TakesScalesThatLieBlockByBlock) {
  for (const auto& [tile, k] :
       {std::pair("128x128x128", 400), {"128x256x128", 512}, {"192x128x128", 400}, {"64x32x128", 144}}) {
    const std::int64_t m = k == 144 ? 60 : 140;
    const KnownMatrix a = exact_matrix(Format::e4m3, m, k, 1, Scaling::row_block128);
    const KnownMatrix b = exact_matrix(Format::e4m3, 264, k, 2, Scaling::block128);
    const Array scales = transposed(a.matrix.part("_scale"));
    TensorView turned = a.matrix;
    turned.parts[1].data = scales.view().data;
    turned.parts[1].strides = {1, m};
    const Gemm gemm(device(), parse_gemm_settings({std::string("tile=") + tile, "split_k=1"}));
    const Array c = all_nan(f32, {m, 264});
    gemm.run(turned, b.matrix, c);
    EXPECT_TRUE(c == product_of(a, b, f32)) << tile;
    const std::string thread = gemm.variant(turned, b.matrix, c).text(Form::assembly);
    EXPECT_EQ(occurrences(thread, "ld.global") > 0, k % 512 != 0) << tile;
  }
}

TEST(PlainGemmChoices, ShortenTheCopiesOfBothOperandsWhereAllSizesComeAtLaunch) {
  const GemmSettings settings = parse_gemm_settings({"tile=96x128x64", "dynamic=M,N,K", "assume=N%64,K%64"});
  const std::string text = compile_gemm("sm_90a", settings, {}).text(Form::distributed);
  EXPECT_THAT(text, HasSubstr("copy_in a box=96x64 rows="));
  EXPECT_THAT(text, HasSubstr("copy_in b box=128x64 rows="));
}

TEST(PlainGemmChoices, SpillNothingInARaggedLastStep) {
  const Array data(Scalar::e4m3, {5760, 2880}), scales(f32, {23, 4096}), squares(f32, {45, 23}),
      c(bf16, {4096, 5760});
  const TensorView a(
      {4096, 2880},
      {{data.view().data, Scalar::e4m3, {4096, 2880}}, {scales.view().data, f32, {4096, 23}, {1, 4096}}},
      Packing{.format = Format::e4m3, .scaling = Scaling::row_block128});
  const TensorView b({5760, 2880}, {data.view(), squares.view()},
                     Packing{.format = Format::e4m3, .scaling = Scaling::block128});
  const Explanation explanation = Gemm(Device::open("sim:sm_90a")).variant(a, b, c).explain();
  EXPECT_THAT(explanation.schedule, HasSubstr("divide("));
  if (!explanation.spill_bytes) GTEST_SKIP() << "there is no ptxas";
  EXPECT_EQ(explanation.spill_bytes, 0);
}

TEST(PlainGemmChoices, CountAPromotionForEachHalf) {
  const auto schedule = [](std::int64_t n) {
    const GemmSettings settings = parse_gemm_settings({"a=e4m3", "b=e4m3", "scales=row"});
    return compile_gemm("sm_90a", settings, {{M, 1024}, {N, n}, {K, 8192}}).explain().schedule;
  };
  EXPECT_THAT(schedule(4096), HasSubstr("divide("));
  EXPECT_THAT(schedule(10240), testing::Not(HasSubstr("divide(")));
}

TEST(PlainGemmChoices, FillTheChipAndShareWeights) {
  const auto schedule = [](std::int64_t m, std::int64_t n) {
    const Explanation explanation = compile_gemm("sm_90a", {}, {{M, m}, {N, n}, {K, 4096}}).explain();
    EXPECT_EQ(explanation.spill_bytes.value_or(0), 0);
    EXPECT_THAT(explanation.warnings, testing::IsEmpty());
    return explanation.schedule;
  };
  EXPECT_THAT(schedule(1024, 5120), HasSubstr("M=256, N=160"));
  EXPECT_THAT(schedule(256, 8192), testing::AllOf(HasSubstr("cluster(M=2)"), HasSubstr("non_temporal")));
  EXPECT_THAT(schedule(4096, 4096), testing::Not(HasSubstr("non_temporal")));
  EXPECT_THAT(schedule(64, 512), HasSubstr("split(K="));
}

}  // namespace
}  // namespace swell::test
