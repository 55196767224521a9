// gemm's settings, and the variants that it picks.

#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/matrices.h"
#include "swell/gemm.h"

namespace swell {
namespace {

using test::error_of;
using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

Array ones(std::int64_t rows, std::int64_t columns) {
  return Array::from_doubles(bf16, {rows, columns}, std::vector<double>(rows * columns, 1));
}

Gemm on_cpu(const Texts& settings) { return Gemm(Device::open("cpu"), parse_gemm_settings(settings)); }

TEST(GemmSettings, AreReadFromText) {
  const GemmSettings settings = parse_gemm_settings(
      {"b=f16", "b=mxfp4", "c=f32", "b_layout=k_major", "tile=16x128x256", "waves=1x4", "stages=3",
       "assume=M%32, K % 256 == 0", "dynamic=M,K", "coalesce=off", "split_k=1", "reduce=ordered"});
  EXPECT_EQ(settings.a, std::nullopt);
  EXPECT_EQ(settings.b, Format::mxfp4);
  EXPECT_EQ(settings.c, f32);
  EXPECT_EQ(settings.b_layout, GemmLayout::k_major);
  EXPECT_THAT(settings.tile.value(), ElementsAre(16, 128, 256));
  EXPECT_THAT(settings.waves.value(), ElementsAre(1, 4, 1));
  EXPECT_EQ(settings.stages, 3);
  EXPECT_EQ(settings.assume.value().at(1).divisor, 256);
  EXPECT_EQ(settings.dynamic.value().at(1).name(), "K");
  EXPECT_FALSE(settings.coalesce);
  EXPECT_TRUE(settings.linearize);
}

TEST(GemmSettings, MistakesAreQuotedWithWhatWouldBeRight) {
  for (const std::string setting : {"a=f32", "c=", "tile=64x64", "tile=64x0x64", "tile=64x64x99999999999",
                                    "waves=4", "stages=-1", "split_k=0", "assume=K", "assume=K%0",
                                    "assume=Q%2", "dynamic=M,", "scale_layout=k_major", "coalesce=yes"}) {
    EXPECT_THAT(error_of([&] { parse_gemm_settings({setting}); }),
                HasSubstr("bad setting " + setting + "; "));
  }
  EXPECT_THAT(error_of([] { parse_gemm_settings({"tiles=1"}); }),
              HasSubstr("'tiles'; gemm's settings are a, b, c"));
  EXPECT_THAT(error_of([] { parse_gemm_settings({"tile"}); }), HasSubstr("KEY=VALUE"));
}

TEST(GemmSettings, DecideHowWeightsArePacked) {
  const PackedMatrix b = test::random_mxfp4(8, 64, 1, 125, 128);
  const auto packing = [&](const Texts& settings) {
    return pack_gemm_b(b, "cpu", parse_gemm_settings(settings)).packing();
  };
  EXPECT_EQ(packing({}).layout, native_layout("sm_90a", b));
  EXPECT_EQ(packing({"scale_layout=shuffled"}),
            (Packing{Format::mxfp4, DataLayout::row_major, ScaleLayout::shuffled}));
  EXPECT_EQ(packing({"b_layout=k_major", "scale_layout=shuffled", "b_scale_layout=row_major"}),
            (Packing{Format::mxfp4, DataLayout::k_major, ScaleLayout::row_major}));
}

TEST(GemmSettings, NativeScalesAreShuffledOnAmdForBothOperands) {
  const PackedMatrix w = test::random_mxfp4(8, 64, 1, 125, 128);
  EXPECT_EQ(pack_gemm_a(w, "gfx950").packing(),
            (Packing{Format::mxfp4, DataLayout::row_major, ScaleLayout::shuffled}));
  EXPECT_EQ(pack_gemm_b(w, "gfx942", parse_gemm_settings({"scale_layout=row_major"})).packing(),
            (Packing{Format::mxfp4, DataLayout::shuffled, ScaleLayout::row_major}));
}

TEST(GemmSettings, ThatWouldHaveNoEffectAreRefused) {
  const auto refusal = [](const Texts& settings) {
    return error_of([&] { compile_gemm("sm_90a", parse_gemm_settings(settings)); });
  };
  EXPECT_THAT(refusal({"b=mxfp8", "scales=row"}), HasSubstr("scales is set, but a is bf16 and b is mxfp8"));
  EXPECT_THAT(refusal({"b=e4m3", "a_scales=row"}), HasSubstr("a_scales is set, but a is bf16"));
  EXPECT_THAT(refusal({"a=f16", "b=mxfp8"}), HasSubstr("cannot multiply a=f16 by b=mxfp8"));
  EXPECT_THAT(refusal({"instruction=32x32"}), HasSubstr("is for AMD's chips"));
  EXPECT_THAT(refusal({"schedule=four_wave"}), HasSubstr("is for AMD's chips"));
}

TEST(Gemm, RefusesTensorsThatContradictASetting) {
  const PackedMatrix b = test::random_mxfp4(8, 64, 1, 125, 128);
  const auto refusal = [&](const std::string& setting) {
    return error_of([&] { on_cpu({setting}).run(ones(2, 64), b, Array(f32, {2, 8})); });
  };
  EXPECT_THAT(refusal("b=bf16"), HasSubstr("b is mxfp4, but the settings say b=bf16"));
  EXPECT_THAT(refusal("c=bf16"), HasSubstr("c is f32, but the settings say c=bf16"));
  EXPECT_THAT(refusal("b_layout=native"), HasSubstr("b is in the row_major layout"));
  EXPECT_THAT(refusal("scale_layout=shuffled"), HasSubstr("b's scales are row_major"));
  EXPECT_THAT(refusal("a_scale_layout=shuffled"), HasSubstr("has no array of scales"));
  EXPECT_THAT(refusal("assume=K%32,K%256"), HasSubstr("K is 64, which breaks the assumption K % 256 == 0"));
}

TEST(Gemm, RefusesWhatItCannotMultiply) {
  const Array c(f32, {2, 2});
  const auto refusal = [&](const TensorView& a, const TensorView& b) {
    return error_of([&] { on_cpu({}).run(a, b, c); });
  };
  EXPECT_THAT(refusal(ones(2, 8), Array(f16, {2, 8})), HasSubstr("cannot multiply a=bf16 by b=f16"));
  EXPECT_THAT(refusal(ones(2, 8), Array(u8, {2, 4})), HasSubstr("but got u8"));
  EXPECT_THAT(refusal(Array(bf16, {8}), ones(2, 8)), HasSubstr("takes a as a matrix"));
  EXPECT_THAT(refusal(ones(2, 8), ones(2, 16)), HasSubstr("K is 8 in 'a' but 16 in 'b'"));
}

TEST(Gemm, AddsABiasBeforeItRounds) {
  // 257 alone would round to 256 in bf16.
  const Array bias = Array::from_doubles(f32, {3}, std::vector<double>{-256, 1, -0.5 - 257});
  for (const char* device : {"cpu", "sim:sm_90a"}) {
    const Array c(bf16, {2, 3});
    Gemm(Device::open(device)).launch(ones(2, 257), ones(3, 257), bias, c);
    EXPECT_THAT(c.to_doubles(), ElementsAre(1, 258, -0.5, 1, 258, -0.5)) << device;
  }
}

TEST(Gemm, BatchSizesUpTo512CostAtMostEightCompiles) {
  const Gemm gemm(Device::open("sim:sm_90a"));
  const PackedMatrix b = pack_gemm_b(test::random_mxfp4(256, 256, 1, 125, 128), "sm_90a");
  for (std::int64_t m = 1; m <= 512; ++m) gemm.variant(Array(bf16, {m, 256}), b, Array(bf16, {m, 256}));
  EXPECT_GE(gemm.compile_count(), 1);
  EXPECT_LE(gemm.compile_count(), 8);
}

TEST(Gemm, TakesNarrowTilesForNarrowWeightsOnTheCpu) {
  const auto schedule = [](std::int64_t n) {
    return on_cpu({}).variant(ones(3, 64), ones(n, 64), Array(f32, {3, n})).explain().schedule;
  };
  EXPECT_THAT(schedule(5), HasSubstr("N=16"));
  EXPECT_THAT(schedule(5000), HasSubstr("N=256"));
}

TEST(Gemm, ADynamicSizeGetsTheVariantWhoseAssumptionsHold) {
  const Gemm gemm = on_cpu({"dynamic=M,N,K", "tile=16x16x64"});
  for (const std::int64_t k : {512, 256, 320, 64, 40, 33, 7}) {
    const Array c(f32, {3, 5});
    gemm.run(ones(3, k), ones(5, k), c);
    EXPECT_THAT(c.to_doubles(), testing::Each(k));
  }
  EXPECT_EQ(gemm.compile_count(), 4);
}

}  // namespace
}  // namespace swell
