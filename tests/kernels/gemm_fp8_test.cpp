// The H100's 8-bit products, which keep 14 bits of a sum.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "gemm_reference.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

using Texts = std::vector<std::string>;

Array multiply(const Device& device, const PackedMatrix& a, const PackedMatrix& b, const Texts& assignments) {
  const GemmSettings settings = parse_gemm_settings(assignments);
  Array c = all_nan(f32, {a.rows(), b.rows()});
  Gemm(device, settings).run(a, pack_gemm_b(b, device.target(), settings), c);
  return c;
}

CompiledKernel compiled(const Texts& assignments, std::int64_t m) {
  return compile_gemm("sm_90a", parse_gemm_settings(assignments), {{M, m}, {N, 4096}, {K, 4096}});
}

/// Random finite bytes, the largest of them scarce, so that sums lose bits in every way.
PackedMatrix rough(Format format, std::int64_t rows, std::int64_t columns, std::uint32_t seed) {
  Array bytes = random_bytes(u8, {rows, columns}, seed);
  for (std::int64_t i = 0; std::uint8_t& byte : bytes.as<std::uint8_t>()) {
    if ((byte & 0x7C) == 0x7C) byte &= 0x80;
    const std::int64_t row = i++ / columns;
    if (row % 3 != 0) byte &= row % 3 == 1 ? 0xBF : 0x8F;
  }
  return wrap({format}, rows, columns, bytes.view());
}

SWELL_DEVICE_SUITE(ShortSums);
SWELL_ON_AMD_EMULATORS(ShortSums);

TEST_P(ShortSums, MoveIntoF32BeforeSmallProductsAreLost) {
  std::vector<double> row(4096, 1);
  std::fill_n(row.begin(), 128, 0);
  row[0] = 256;
  const PackedMatrix x =
      wrap({Format::e4m3}, 1, 4096, Array::from_doubles(Scalar::e4m3, {1, 4096}, row).view());
  const auto square = [&](const Texts& settings) {
    return multiply(device(), x, x, settings).to_doubles()[0];
  };
  EXPECT_EQ(square({}), 69504);
  EXPECT_EQ(square({"accumulate=exact"}), 69504);
  EXPECT_EQ(square({"accumulate=fast", "tile=16x64x128", "waves=1x4", "split_k=1"}),
            on_cpu() || on_amd() ? 69504 : 65536);
  if (on_amd()) return;
  for (const std::string tile : {"tile=8x64x32", "tile=8x64x96", "tile=8x64x512"})
    EXPECT_EQ(square({tile, "waves=1x4", "split_k=1"}), 69504) << tile;
}

TEST_P(ShortSums, AreExactWhileTheyFitIn14Bits) {
  for (const auto& [m, scales] :
       {std::pair(5, Scaling::tensor), {300, Scaling::row}, {150, Scaling::block128}}) {
    const KnownMatrix a =
        exact_matrix(Format::e4m3, m, 272, 1, scales == Scaling::block128 ? Scaling::row_block128 : scales);
    const KnownMatrix b = exact_matrix(Format::e5m2, 136, 272, 2, scales);
    EXPECT_TRUE(multiply(device(), a.matrix, b.matrix, {"accumulate=fast"}) == product_of(a, b, f32)) << m;
  }
}

class ShortSumsOnH100 : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, ShortSumsOnH100, testing::Values("sim:sm_90a", "cuda"), device_label);

TEST_P(ShortSumsOnH100, CanBeSplitAndScaledInEveryTile) {
  for (const Scaling scales : {Scaling::row, Scaling::block128}) {
    const KnownMatrix a =
        exact_matrix(Format::e4m3, 200, 512, 1, scales == Scaling::row ? scales : Scaling::row_block128);
    const KnownMatrix b = exact_matrix(Format::e4m3, 136, 512, 2, scales);
    const Array expected = product_of(a, b, f32);
    for (const Texts& settings : std::vector<Texts>{{"split_k=3"},
                                                    {"split_k=2", "reduce=atomic"},
                                                    {"split_k=2", "reduce=cluster"},
                                                    {"reduce=stream"},
                                                    {"reduce=fill"},
                                                    {"schedule=ping_pong"},
                                                    {"tile=128x128x128"},
                                                    {"tile=192x128x128"},
                                                    {"tile=128x256x128"},
                                                    {"tile=256x128x128"}}) {
      EXPECT_TRUE(multiply(device(), a.matrix, b.matrix, settings) == expected)
          << testing::PrintToString(settings);
    }
  }
}

TEST_P(ShortSums, TakeMxfp4WeightsOnlyWhenFast) {
  // One element in each 32 of a is not zero, so that the sums fit.
  KnownMatrix a = exact_matrix(Format::e4m3, 70, 352, 1);
  for (std::size_t i = 0; i < a.values.size(); ++i) a.values[i] *= i % 32 == i / 352 % 32 ? 1 : 0;
  a.matrix = wrap({Format::e4m3}, 70, 352, Array::from_doubles(Scalar::e4m3, {70, 352}, a.values).view());
  const KnownMatrix b = exact_matrix(Format::mxfp4, 72, 352, 2);
  EXPECT_TRUE(multiply(device(), a.matrix, b.matrix, {"a=e4m3", "accumulate=fast"}) == product_of(a, b, f32));

  const KnownMatrix dense = exact_matrix(Format::e4m3, 9, 352, 3);
  const PackedMatrix packed = pack(b.matrix, DataLayout::sm90_native_fp8);
  const Array c = all_nan(f32, {9, 72});
  const Gemm precise(device());
  precise.run(dense.matrix, packed, c);
  EXPECT_TRUE(c == product_of(dense, b, f32));
  EXPECT_TRUE(on_cpu() || count_in_ptx(precise.variant(dense.matrix, packed, c), "k32.f32.e4m3") == 0);
}

TEST_P(ShortSums, DecodeEveryMxfp4CodeUnderEveryScaleOfARow) {
  std::vector<double> identity(128L * 128);
  for (int i = 0; i < 128; ++i) identity[i * 129] = 1;
  const PackedMatrix a =
      wrap({Format::e4m3}, 128, 128, Array::from_doubles(Scalar::e4m3, {128, 128}, identity).view());
  // The second matrix spans too many scales, and takes 16-bit products.
  for (const int highest : {111, 150}) {
    const PackedMatrix b = random_mxfp4(100, 128, 3, 100, highest);
    const Texts settings = {"a=e4m3", "accumulate=fast"};
    EXPECT_EQ(pack_gemm_b(b, "sm_90a", parse_gemm_settings(settings)).packing().layout ==
                  DataLayout::sm90_native_fp8,
              highest == 111);
    const std::vector<double> c = multiply(device(), a, b, settings).to_doubles();
    for (int i = 0; i < 128 * 100; ++i) ASSERT_EQ(c[i], mxfp4_value(b, i % 100, i / 100)) << i;
  }
}

class ShortSumsOfTheGpu : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, ShortSumsOfTheGpu, testing::Values("cuda"), device_label);

TEST_P(ShortSumsOfTheGpu, LoseTheBitsThatTheSimulatorLoses) {
  for (const Format a_format : {Format::e4m3, Format::e5m2}) {
    for (const Format b_format : {Format::e4m3, Format::e5m2}) {
      for (const int k : {32, 512}) {
        const PackedMatrix a = rough(a_format, 64, k, 1), b = rough(b_format, 64, k, 2);
        for (const std::string mode : {"accumulate=fast", "accumulate=precise"}) {
          EXPECT_EQ(multiply(device(), a, b, {mode}).to_doubles(),
                    multiply(Device::open("sim:sm_90a"), a, b, {mode}).to_doubles())
              << to_string(a_format) << " " << to_string(b_format) << " " << k << " " << mode;
        }
      }
    }
  }
}

TEST(Fp8Products, ReadTheirOperandsWhereTheyLand) {
  for (const std::string scales : {"scales=tensor", "scales=row", "scales=block128"}) {
    for (const std::string mode : {"accumulate=precise", "accumulate=fast"}) {
      for (const int m : {16, 4096}) {
        const CompiledKernel kernel = compiled({"a=e4m3", "b=e4m3", scales, mode}, m);
        EXPECT_GT(count_in_ptx(kernel, "k32.f32.e4m3.e4m3"), 0);
        EXPECT_EQ(count_in_ptx(kernel, "ld.shared.u8") + count_in_ptx(kernel, "st.shared.u8"), 0);
        const Explanation explanation = kernel.explain();
        EXPECT_EQ(explanation.spill_bytes.value_or(0), 0) << scales << " " << mode;
        EXPECT_THAT(to_string(explanation), testing::Not(testing::HasSubstr("serialized")));
      }
    }
  }
  EXPECT_EQ(count_in_ptx(compiled({"a=e4m3", "b=e4m3", "accumulate=exact"}, 16), "k32"), 0);
}

TEST(Fp8Products, DecodeFourMxfp4CodesAtOnce) {
  const CompiledKernel kernel = compiled({"a=e4m3", "b=mxfp4", "accumulate=fast"}, 4096);
  // A product takes four words.
  EXPECT_EQ(count_in_ptx(kernel, "prmt.b32"), 4 * count_in_ptx(kernel, "k32.f32.e4m3.e4m3"));
  EXPECT_GT(count_in_ptx(kernel, "prmt.b32"), 0);
  EXPECT_EQ(count_in_ptx(kernel, "bfi"), 0);
}

}  // namespace
}  // namespace swell::test
