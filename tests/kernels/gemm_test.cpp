#include <gmock/gmock.h>

#include "gemm_on_device.h"

namespace swell::test {
namespace {

class GemmOnDevice : public GemmTest {};
SWELL_ON_EVERY_DEVICE(GemmOnDevice);
SWELL_ON_AMD_EMULATORS(GemmOnDevice);

class Fp8Gemm : public GemmOnDevice {
 protected:
  /// The dialect that the device's matrix instructions take.
  std::string own_e4m3() const { return device().target() == "gfx942" ? "e4m3fnuz" : "e4m3"; }
};
SWELL_ON_EVERY_DEVICE(Fp8Gemm);
SWELL_ON_AMD_EMULATORS(Fp8Gemm);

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
  const std::string other_scales = on_amd() ? "scale_layout=row_major" : "scale_layout=shuffled";
  for (const std::string layout : {"native", "row_major", "shuffled", "k_major"}) {
    expect_exact(40, 72, 200, {"a=bf16", "b=bf16", "b_layout=" + layout});
    for (const std::string a : {"a=bf16", "a=mxfp4"}) {
      expect_exact(40, 72, 352, {a, "b=mxfp4", "b_layout=" + layout});
      if (layout != "native") expect_exact(33, 160, 288, {a, "b=mxfp4", "b_layout=" + layout, other_scales});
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

TEST_P(Fp8Gemm, EveryScalingIsExact) {
  const std::string a = "a=" + own_e4m3(), b = "b=" + own_e4m3();
  for (const std::string scales : {"none", "tensor", "row", "block128"}) {
    expect_exact(70, 200, 400, {a, b, "scales=" + scales});
    expect_exact(33, 130, 263, {"a=bf16", b, "scales=" + scales, "dynamic=M,N,K"});
  }
  expect_exact(130, 257, 384, {a, b, "a_scales=row", "b_scales=block128", "c=bf16", "dynamic=M,N,K"});
}

TEST_P(Fp8Gemm, EveryFormatIsExact) {
  for (const auto& [a, b] : {std::pair{"a=e4m3", "b=e5m2"},
                             {"a=e5m2", "b=e5m2"},
                             {"a=e4m3fnuz", "b=e4m3"},
                             {"a=f16", "b=e4m3fnuz"},
                             {"a=mxfp8", "b=mxfp8"},
                             {"a=mxfp8", "b=mxfp4"},
                             {"a=bf16", "b=mxfp8"},
                             {"a=e4m3", "b=mxfp4"}}) {
    expect_exact(40, 72, 352, {a, b});
  }
}

TEST_P(Fp8Gemm, EveryLayoutIsExact) {
  for (const std::string layout : {"b_layout=row_major", "b_layout=shuffled", "b_layout=k_major"}) {
    expect_exact(33, 47, 200, {"a=" + own_e4m3(), "b=" + own_e4m3(), "scales=row", layout});
    const std::string scales =
        layout == "b_layout=shuffled" ? "scale_layout=shuffled" : "scale_layout=row_major";
    expect_exact(33, 47, 288, {"a=mxfp8", "b=mxfp8", layout, scales, "dynamic=M,N,K"});
  }
}

TEST_P(GemmOnDevice, EveryScheduleAndTileIsExact) {
  if (on_amd()) {
    for (const std::string schedule : {"schedule=simple", "schedule=double_buffer", "schedule=ping_pong",
                                       "schedule=asymmetric", "schedule=four_wave"}) {
      expect_exact(140, 136, 288, {"b=bf16", "tile=64x64x32", schedule});
      expect_exact(140, 136, 1056, {"a=mxfp4", "b=mxfp4", "tile=64x64x256", schedule});
    }
    expect_exact(70, 136, 288, {"b=bf16", "tile=64x64x64", "instruction=32x32"});
    expect_exact(70, 136, 288, {"b=bf16", "tile=32x32x128", "waves=1x2x2"});
    return;
  }
  for (const std::string schedule : {"simple", "double_buffer", "producer_consumer"}) {
    for (const std::string tile : {"256x128x64", "224x128x64", "128x256x64", "64x24x32", "16x64x256"}) {
      expect_exact(270, 264, 320, {"b=mxfp4", "c=bf16", "schedule=" + schedule, "tile=" + tile});
    }
  }
  for (const std::string tile : {"256x64x64", "128x128x64", "16x64x256"}) {
    expect_assembles(
        expect_exact(300, 600, 352, {"b=mxfp4", "c=bf16", "schedule=ping_pong", "tile=" + tile}));
    expect_exact(300, 300, 200, {"b=bf16", "schedule=ping_pong", "tile=" + tile, "reduce=stream"});
  }
  expect_exact(20, 100, 640, {"b=mxfp4", "tile=16x64x256", "waves=1x4x4"});
  expect_exact(200, 300, 192, {"b=bf16", "tile=128x256x64", "waves=8x1"});
}

}  // namespace
}  // namespace swell::test
