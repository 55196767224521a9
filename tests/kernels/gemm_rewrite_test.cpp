// Block-scaled activations on the H100, which are rewritten once before the product.
#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "gemm_on_device.h"
#include "gemm_reference.h"
#include "swell/quantize.h"

namespace swell::test {
namespace {

class GemmRewrite : public GemmTest {
 protected:
  /// Through `launch`, whose memory for the rewritten rows is borrowed.
  void expect_as_cpu(const PackedMatrix& a, const PackedMatrix& b, const std::string& mode,
                     const std::string& instruction) const {
    const GemmSettings settings = parse_gemm_settings({"a=mxfp4", "b=mxfp4", mode});
    const Array bias = integers(f32, {b.rows()}, 3), expected(f32, {a.rows(), b.rows()});
    const Gemm gemm(device(), settings);
    const DeviceTensor left = device().upload(a), right = device().upload(pack_gemm_b(b, "sm_90a", settings)),
                       added = device().upload(bias);
    for (const bool with_bias : {false, true}) {
      Arguments on_host = {{"a", a}, {"b", b}, {"c", expected}};
      if (with_bias) on_host.emplace("bias", bias);
      Gemm(Device::open("cpu")).run(on_host);
      const DeviceTensor c = device().upload(all_nan(f32, expected.shape()));
      with_bias ? gemm.launch(left, right, added, c) : gemm.launch(left, right, c);
      EXPECT_TRUE(same_bits(c.download(), expected)) << mode;
      const int compiled = gemm.compile_count();
      if (with_bias) continue;
      EXPECT_THAT(gemm.variant(left, right, c).text(Form::assembly), testing::HasSubstr(instruction));
      EXPECT_EQ(compiled, 3);
      EXPECT_EQ(gemm.compile_count(), 3);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, GemmRewrite, testing::Values("sim:sm_90a", "cuda"), device_label);

/// Row n is 1 at k = n and 0 elsewhere, so that c is a and no sum can lose a bit.
PackedMatrix identity(int size) {
  return quantize(tabulate(f32, {size, size}, [](int n, int k) { return n == k ? 1 : 0; }).view(),
                  Format::mxfp4);
}

PackedMatrix with_scales(const PackedMatrix& matrix, const std::function<int(int, int)>& scale) {
  return wrap({Format::mxfp4}, matrix.rows(), matrix.columns(), matrix.part("").view(),
              tabulate(u8, matrix.part("_scale").shape(), scale).view());
}

TEST_P(GemmRewrite, KeepsEveryCodeAtEveryScaleAndMendsTheRowsThatDoNotFit) {
  // Row m starts from the scale byte m and spans up to 13, of which e4m3 holds 11.
  const PackedMatrix a = with_scales(random_mxfp4(253, 288, 1, 0, 0), [](int m, int block) {
    return std::min(252, m + (block % 2 == 0 ? 0 : m * 5 % 14));
  });
  expect_as_cpu(a, identity(288), "accumulate=fast", "e4m3");
  expect_as_cpu(a, identity(288), "accumulate=precise", "bf16");
}

TEST_P(GemmRewrite, LeavesANanInItsRow) {
  const PackedMatrix a = with_scales(random_mxfp4(70, 64, 2, 0, 0), [](int m, int block) {
    return m == 65 && block == 1 ? 255 : 120 + block;
  });
  expect_as_cpu(a, identity(64), "accumulate=fast", "e4m3");
  expect_as_cpu(a, identity(64), "accumulate=precise", "bf16");
}

TEST_P(GemmRewrite, IsExactForEveryBlockFormatAndLayout) {
  expect_exact(130, 72, 352, {"a=mxfp8", "b=mxfp8"});
  expect_exact(64, 300, 96, {"a=mxfp4", "b=bf16", "a_scale_layout=shuffled", "c=bf16"});
}

TEST_P(GemmRewrite, RefusesAnOutputOverAInsteadOfWritingIt) {
  const PackedMatrix a = random_mxfp4(64, 256, 1, 126, 128);
  const Array before(a.part("").view());
  const ArrayView c{a.part("").view().data, f32, {64, 32}};
  EXPECT_THAT(error_of([&] { Gemm(device()).run(a, random_mxfp4(32, 256, 2, 126, 128), c); }),
              testing::HasSubstr("overlaps"));
  EXPECT_TRUE(a.part("") == before);
}

}  // namespace
}  // namespace swell::test
