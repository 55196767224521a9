#include "gated.h"

#include <cmath>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

class Gated : public DeviceTest {
 protected:
  void check(DataLayout layout, int tokens, int scheduled_for) const {
    constexpr int kColumns = 136, kDepth = 320;
    const PackedMatrix w1 = random_mxfp4(kColumns, kDepth, 1, 120, 123),
                       w3 = random_mxfp4(kColumns, kDepth, 3, 124, 129);
    const PackedMatrix w1_packed = pack(w1, layout), w3_packed = pack(w3, layout);
    const Numbers x = integers(bf16, {tokens, kDepth}, 5, -2, 2), bias = integers(bf16, {kColumns}, 6, -3, 3);
    const Numbers gates = product_of(x.array(), dequantize(w1)),
                  values = product_of(x.array(), dequantize(w3));
    Array y = poisoned(bf16, {tokens, kColumns});
    const CompiledKernel compiled =
        run(examples::gated_kernel(w1_packed.packing()), examples::gated_schedule(scheduled_for),
            {{"x", x}, {"w1", w1_packed}, {"w3", w3_packed}, {"bias", bias}, {"y", y}});
    const Array expected = tabulate(Scalar::f64, y.shape(), [&](int m, int n) {
      const double gate = gates(m, n) + bias(n);
      return gate / (1 + std::exp(-gate)) * values(m, n);
    });
    // The sums are exact, which leaves the rounding to bf16 and the approximate sigmoid.
    EXPECT_TRUE(close_to(y, expected, 0x1p-8 + 0x1p-16)) << to_string(layout);
    if (on_cpu()) return;
    EXPECT_GT(count_in_ptx(compiled, "cp.async.bulk.tensor"), 0);
    EXPECT_GT(count_in_ptx(compiled, "wgmma.mma_async"), 0);
    if (layout != DataLayout::sm90_native) return;
    EXPECT_EQ(occurrences(to_string(compiled.explain()), "not staged"), 0);
  }
};
SWELL_ON_EVERY_DEVICE(Gated);

TEST_P(Gated, IsRightForAFewTokens) {
  check(DataLayout::sm90_native, 13, 16);
  check(DataLayout::row_major, 1, 1);
}

TEST_P(Gated, IsRightForManyTokens) {
  check(DataLayout::sm90_native, 131, 4096);
  check(DataLayout::shuffled, 40, 4096);
}

}  // namespace
}  // namespace swell::test
