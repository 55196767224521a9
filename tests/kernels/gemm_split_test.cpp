// Split-K in gemm.
#include <gmock/gmock.h>

#include "common/kernels.h"
#include "gemm_on_device.h"
#include "gemm_reference.h"

namespace swell::test {
namespace {

using testing::HasSubstr;
using Texts = std::vector<std::string>;

class GemmSplit : public GemmTest {
 protected:
  Texts reductions() const {
    Texts all = {"reduce=ordered", "reduce=stream", "reduce=fill", "reduce=atomic"};
    if (!on_amd()) all.emplace_back("reduce=cluster");
    return all;
  }
};
INSTANTIATE_TEST_SUITE_P(, GemmSplit, testing::Values("sim:sm_90a", "cuda"), device_label);
SWELL_ON_AMD_EMULATORS(GemmSplit);

TEST_P(GemmSplit, IsExactForUnevenAndSurplusParts) {
  for (const std::string& reduce : reductions()) {
    expect_assembles(expect_exact(37, 200, 1056, {"b=mxfp4", "split_k=3", reduce}));
    expect_exact(70, 136, 300, {"b=bf16", "tile=32x64x64", "split_k=8", reduce, "dynamic=M,N,K"});
  }
  expect_exact(20, 70, 640, {"a=mxfp4", "b=mxfp4", "split_k=100000", "c=bf16"});
  expect_exact(20, 70, 640, {"b=mxfp4", "split_k=100000", "c=bf16", "dynamic=K"});
}

TEST_P(GemmSplit, AppliesFactorsAndBlockScalesOfEachPart) {
  for (const std::string scales : {"scales=row", "scales=block128"}) {
    for (const std::string reduce : {"reduce=ordered", "reduce=atomic"})
      expect_exact(33, 130, 900, {"a=bf16", "b=e4m3", scales, "split_k=3", reduce});
  }
}

TEST_P(GemmSplit, IsExactForLoopsOf0To9StepsAndMoreTilesThanWorkgroups) {
  for (const std::string& reduce : reductions()) {
    const Gemm gemm(device(),
                    parse_gemm_settings({"tile=32x64x64", "split_k=3", reduce, "dynamic=K", "assume=K%8"}));
    for (std::int64_t k = 0; k <= 576; k += k % 128 == 0 ? 56 : 72) {
      const KnownMatrix a = exact_matrix(Format::bf16, 90, k, 1), b = exact_matrix(Format::bf16, 130, k, 2);
      const Array c = all_nan(f32, {90, 130});
      gemm.run(a.matrix, pack_gemm_b(b.matrix, device().target()), c);
      EXPECT_TRUE(c == product_of(a, b, f32)) << reduce << ", K = " << k;
    }
  }
}

TEST_P(GemmSplit, LosesNoBitsOfThePartsUnlessItIsAtomic) {
  // The parts sum to 257, -256, 257 and -256, and bf16 has no 257.
  std::vector<double> row(256);
  row[0] = row[128] = 256;
  row[1] = row[129] = 1;
  row[64] = row[192] = -256;
  const Array a = Array::from_doubles(bf16, {1, 256}, row), b = filled(bf16, {8, 256}, 1);
  for (const std::string& reduce : reductions()) {
    const Gemm gemm(device(),
                    parse_gemm_settings({"tile=32x64x64", "split_k=4", "b_layout=row_major", reduce}));
    for (int run = 0; run < (on_gpu() ? 100 : 2); ++run) {
      const Array c = all_nan(bf16, {1, 8});
      gemm.run(a, b, c);
      ASSERT_THAT(c.to_doubles(), testing::Each(reduce == "reduce=atomic" ? 0 : 2)) << reduce;
    }
  }
}

TEST_P(GemmSplit, AddsAtomicallyInto16BitViewsAndLeavesTheirGaps) {
  for (const Scalar type : {bf16, f16}) {
    // Sums of at most 256 terms from -1 to 1 are exact in both.
    std::vector<double> values(std::size_t{40} * 256);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * i / 7 % 3) - 1;
    const Array a = Array::from_doubles(bf16, {40, 256}, values), c = all_nan(type, {40, 48}),
                expected = all_nan(type, {40, 48});
    const auto columns = [&](const Array& whole) {
      return ArrayView{whole.view().data, type, {40, 40}, {48, 1}};
    };
    Gemm(device(), parse_gemm_settings({"tile=32x64x64", "split_k=4", "b_layout=row_major", "reduce=atomic"}))
        .run(a, a, columns(c));
    Gemm(Device::open("cpu")).run(a, a, columns(expected));
    EXPECT_TRUE(c == expected);
  }
}

TEST_P(GemmSplit, IsChosenForFewTilesAndLongSums) {
  const auto schedule = [&](std::int64_t m, std::int64_t n) {
    return compile_gemm(device().target(), parse_gemm_settings({"b=mxfp4"}), {{M, m}, {N, n}, {K, 16384}})
        .explain()
        .schedule;
  };
  EXPECT_THAT(schedule(16, 1024), HasSubstr("split"));
  EXPECT_THAT(schedule(16, 16384), testing::Not(HasSubstr("split")));
}

}  // namespace
}  // namespace swell::test
