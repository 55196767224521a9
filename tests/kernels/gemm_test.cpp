#include <gmock/gmock.h>

#include "common/devices.h"
#include "gemm_reference.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

class GemmOnDevice : public DeviceTest {
 protected:
  /// The settings name both formats and c's type.
  void expect_exact(std::int64_t m, std::int64_t n, std::int64_t k,
                    const std::vector<std::string>& assignments) const {
    SCOPED_TRACE(testing::PrintToString(std::tuple(m, n, k, assignments)));
    const GemmSettings settings = parse_gemm_settings(assignments);
    const KnownMatrix a = exact_matrix(settings.a.value_or(Format::bf16), m, k, 1);
    const KnownMatrix b = exact_matrix(settings.b.value_or(Format::bf16), n, k, 2);
    const PackedMatrix packed_a = pack_gemm_a(a.matrix, device().target(), settings),
                       packed_b = pack_gemm_b(b.matrix, device().target(), settings);
    const Array c = poisoned(settings.c.value_or(f32), {m, n});
    const Gemm gemm(device(), settings);
    gemm.run(packed_a, packed_b, c);
    EXPECT_TRUE(c == product_of(a, b, c.type()));
    if (assignments.size() <= 2) expect_assembles(gemm.variant(packed_a, packed_b, c));
  }
};
SWELL_ON_EVERY_DEVICE(GemmOnDevice);

TEST_P(GemmOnDevice, SixteenBitFormatsAreExactForAnySizes) {
  for (const auto& [m, n, k] : {std::tuple(1, 1, 1), {7, 65, 72}, {130, 200, 264}, {33, 47, 129}}) {
    expect_exact(m, n, k, {"a=bf16", "b=bf16"});
    expect_exact(m, n, k, {"a=f16", "b=f16", "c=f16"});
  }
}

TEST_P(GemmOnDevice, EveryBatchSizeIsExactWithMxfp4Weights) {
  for (const int m : {1, 9, 17, 50, 100, 200, 300, 513}) expect_exact(m, 136, 544, {"b=mxfp4", "c=bf16"});
}

TEST_P(GemmOnDevice, EveryLayoutOfBIsExact) {
  for (const std::string layout : {"native", "row_major", "shuffled", "k_major"}) {
    expect_exact(40, 72, 200, {"a=bf16", "b=bf16", "b_layout=" + layout});
    for (const std::string a : {"a=bf16", "a=mxfp4"}) {
      expect_exact(40, 72, 352, {a, "b=mxfp4", "b_layout=" + layout});
      if (layout != "native")
        expect_exact(33, 160, 288, {a, "b=mxfp4", "b_layout=" + layout, "scale_layout=shuffled"});
    }
  }
}

TEST_P(GemmOnDevice, RunTimeSizesGiveTheSameBits) {
  for (const std::string assume : {"assume=none", "assume=N%8,K%32"}) {
    expect_exact(70, 168, 416, {"a=bf16", "b=bf16", "dynamic=M,N,K", assume});
    expect_exact(70, 168, 416, {"a=bf16", "b=mxfp4", "dynamic=M,N,K", assume});
    expect_exact(
        70, 168, 416,
        {"a=mxfp4", "b=mxfp4", "b_layout=shuffled", "scale_layout=shuffled", "dynamic=M,N,K", assume});
  }
}

TEST_P(GemmOnDevice, EveryScheduleAndTileIsExact) {
  for (const std::string schedule : {"simple", "double_buffer", "producer_consumer"}) {
    for (const std::string tile : {"256x128x64", "224x128x64", "128x256x64", "64x24x32", "16x64x256"}) {
      expect_exact(270, 264, 320, {"b=mxfp4", "c=bf16", "schedule=" + schedule, "tile=" + tile});
    }
  }
  expect_exact(20, 100, 640, {"b=mxfp4", "tile=16x64x256", "waves=1x4x4"});
  expect_exact(200, 300, 192, {"b=bf16", "tile=128x256x64", "waves=8x1"});
}

}  // namespace
}  // namespace swell::test
