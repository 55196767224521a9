#include <gmock/gmock.h>

#include <algorithm>

#include "common/errors.h"
#include "gemm_on_device.h"
#include "gemm_reference.h"
#include "random_data.h"

namespace swell::test {
namespace {

class GemmInvariance : public GemmTest {
 protected:
  /// Whether one row of inexact products has the same bits at the end of batches of several sizes.
  bool is_invariant(const std::vector<std::string>& assignments) const {
    constexpr std::int64_t kColumns = 64, kDepth = 2048;
    const GemmSettings settings = parse_gemm_settings(assignments);
    const auto operand = [](const ArrayView& numbers, Format format) {
      if (format == Format::bf16) return wrap({format}, numbers.shape[0], numbers.shape[1], numbers);
      return quantize(numbers, format, is_fp8(format) ? Scaling::row : Scaling::none);
    };
    const std::vector<std::int64_t> batches = on_gpu() ? std::vector<std::int64_t>{1, 9, 33, 130, 600, 5000}
                                                       : std::vector<std::int64_t>{1, 20, 130};
    const Array tokens = cli::random_normal(bf16, {batches.back(), kDepth}, 1),
                weights = cli::random_normal(bf16, {kColumns, kDepth}, 2);
    const PackedMatrix b =
        pack_gemm_b(operand(weights.view(), settings.b.value_or(Format::bf16)), device().target(), settings);
    const Gemm gemm(device(), settings);
    std::vector<Array> rows;
    for (const std::int64_t m : batches) {
      const ArrayView last{
          static_cast<std::uint16_t*>(tokens.view().data) + (batches.back() - m) * kDepth, bf16, {m, kDepth}};
      const Array c = all_nan(f32, {m, kColumns});
      gemm.run(pack_gemm_a(operand(last, settings.a.value_or(Format::bf16)), device().target(), settings), b,
               c);
      rows.emplace_back(ArrayView{static_cast<float*>(c.view().data) + (m - 1) * kColumns, f32, {kColumns}});
    }
    return std::ranges::count(rows, rows.front()) == std::ssize(rows);
  }
};
SWELL_ON_EVERY_DEVICE(GemmInvariance);
INSTANTIATE_TEST_SUITE_P(Amd, GemmInvariance, testing::Values("sim:gfx950 direct"), device_label);

TEST_P(GemmInvariance, ARowHasTheSameBitsInEveryBatch) {
  EXPECT_TRUE(is_invariant({"batch_invariant=on", "b=mxfp4"}));
  EXPECT_TRUE(is_invariant({"batch_invariant=on"}));
  EXPECT_TRUE(is_invariant({"batch_invariant=on", "a=e4m3", "b=e4m3", "scales=row"}));
  EXPECT_TRUE(is_invariant({"batch_invariant=on", "a=mxfp4", "b=mxfp4"}));
  EXPECT_TRUE(is_invariant({"batch_invariant=on", "b=mxfp4", "tile=32x64x128", "split_k=4"}));
}

TEST(BatchInvariance, IsNotTheDefaultAndRefusesWhatWouldBreakIt) {
  const auto schedule = [](const std::vector<std::string>& settings) {
    return compile_gemm("sm_90a", parse_gemm_settings(settings),
                        {{Dim("M"), 1}, {Dim("N"), 64}, {Dim("K"), 8192}})
        .explain()
        .schedule;
  };
  EXPECT_THAT(schedule({"b=mxfp4"}), testing::HasSubstr("split"));
  EXPECT_THAT(error_of([&] { schedule({"batch_invariant=on", "reduce=stream"}); }),
              testing::HasSubstr("needs reduce=ordered"));
  EXPECT_THAT(error_of([&] { schedule({"batch_invariant=on", "split_k=2"}); }),
              testing::HasSubstr("needs a tile"));
}

}  // namespace
}  // namespace swell::test
