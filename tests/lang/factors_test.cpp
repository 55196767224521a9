// Factors of a product's operands that change along the summed dimension.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/errors.h"
#include "swell/swell.h"

namespace swell::test {
namespace {

/// c = (a times a factor for each `block` elements of its rows) * b^T.
Kernel with_factors(int block) {
  const Dim M("M"), N("N"), K("K"), G("G");
  KernelBuilder kernel("factors");
  const Tensor a = kernel.input("a", bf16, {M, K}), factors = kernel.input("factors", f32, {M, G});
  const Tensor b = kernel.input("b", bf16, {N, K}), c = kernel.output("c", f32, {M, N});
  write(c, iterate(K, zeros(f32, {M, N}), [&](const Tile& sum) {
          return mma(scaled(read(a), read(factors, {.at = {{G, position(K) / block}}})), read(b), sum);
        }));
  return kernel.finish();
}

Schedule tiles(int depth) { return Schedule().tile({{Dim("M"), 64}, {Dim("N"), 16}, {Dim("K"), depth}}); }

SWELL_DEVICE_SUITE(Factors);
SWELL_ON_AMD_EMULATORS(Factors);

TEST_P(Factors, ApplyToEachBlockWhateverTheTile) {
  constexpr std::int64_t kM = 5, kN = 3, kK = 150, kBlock = 32, kBlocks = 5;
  std::vector<double> a(kM * kK), b(kN * kK), factors(kM * kBlocks), sums(kM * kN);
  for (int i = 0; i < kM * kK; ++i) a[i] = i * 7 % 11 - 5;
  for (int i = 0; i < kN * kK; ++i) b[i] = i * 5 % 13 - 6;
  for (int i = 0; i < kM * kBlocks; ++i) factors[i] = (i - 9.5) / 4;
  for (std::int64_t i = 0; i < kM * kN; ++i) {
    for (std::int64_t k = 0; k < kK; ++k)
      sums[i] += a[i / kN * kK + k] * factors[i / kN * kBlocks + k / kBlock] * b[i % kN * kK + k];
  }
  for (const int depth : {16, 32, 96}) {
    const Array c(f32, {kM, kN});
    run(with_factors(kBlock), tiles(depth),
        {{"a", Array::from_doubles(bf16, {kM, kK}, a)},
         {"b", Array::from_doubles(bf16, {kN, kK}, b)},
         {"factors", Array::from_doubles(f32, {kM, kBlocks}, factors)},
         {"c", c}});
    EXPECT_EQ(c.to_doubles(), sums) << depth;
  }
}

TEST_P(Factors, LeaveAZeroSumPositiveWhateverTheirSign) {
  const Array c(f32, {1, 1}), zero(bf16, {1, 16});
  run(with_factors(16), tiles(16),
      {{"a", zero}, {"b", zero}, {"factors", Array::from_doubles(f32, {1, 1}, std::vector{-2.0})}, {"c", c}});
  EXPECT_EQ(c.as<std::uint32_t>()[0], 0U);
}

TEST(FactorMistakes, OneForEachElementIsRefused) {
  EXPECT_THAT(error_of([] { compile(with_factors(1), tiles(64)); }),
              testing::HasSubstr("not known to be constant in blocks"));
}

}  // namespace
}  // namespace swell::test
