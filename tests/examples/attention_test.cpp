#include "attention.h"

#include <cmath>
#include <numeric>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

constexpr float kScale = 0.03F;

struct Sizes {
  int batches, heads, queries, keys, depth, width;
};

/// Softmax as its definition has it, in f64.
Array attend(const Numbers& q, const Numbers& k, const Numbers& v, const Sizes& sizes) {
  std::vector<double> out;
  for (int row = 0; row < sizes.batches * sizes.heads * sizes.queries; ++row) {
    const int m = row % sizes.queries, h = row / sizes.queries % sizes.heads,
              b = row / sizes.queries / sizes.heads;
    const int seen = sizes.keys - sizes.queries + m + 1;
    std::vector<double> weights(seen);
    for (int n = 0; n < seen; ++n)
      weights[n] =
          std::exp(kScale * sum_over(0, sizes.depth, [&](int d) { return q(b, h, m, d) * k(b, h, n, d); }));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (int e = 0; e < sizes.width; ++e)
      out.push_back(sum_over(0, seen, [&](int n) { return weights[n] * v(b, h, n, e); }) / total);
  }
  return Array::from_doubles(Scalar::f64, {sizes.batches, sizes.heads, sizes.queries, sizes.width}, out);
}

class Attention : public DeviceTest {
 protected:
  Schedule own_schedule() const {
    return on_amd() ? examples::attention_schedule_gfx() : examples::attention_schedule();
  }

  CompiledKernel check(const Sizes& sizes, const Schedule& schedule, const JitOptions& options = {}) const {
    const Array q = integers(bf16, {sizes.batches, sizes.heads, sizes.queries, sizes.depth}, 1);
    const Array k = integers(bf16, {sizes.batches, sizes.heads, sizes.keys, sizes.depth}, 2);
    const Array v = integers(bf16, {sizes.batches, sizes.heads, sizes.keys, sizes.width}, 3);
    const Array expected = attend(q, k, v, sizes);
    Array o = poisoned(bf16, expected.shape());
    CompiledKernel compiled =
        run(examples::attention_kernel(kScale), schedule, {{"q", q}, {"k", k}, {"v", v}, {"o", o}}, options);
    // Each weight and each result is rounded to bf16, and no value is larger than 8.
    EXPECT_TRUE(close_to(o, expected, 0x1p-8, 8 * 0x1p-8)) << to_string(schedule);
    return compiled;
  }
};
SWELL_ON_EVERY_DEVICE(Attention);
SWELL_ON_AMD_EMULATORS(Attention);

TEST_P(Attention, MatchesSoftmaxOnRaggedSequences) {
  const CompiledKernel compiled = check({2, 3, 141, 141, 32, 16}, own_schedule());
  if (on_cpu()) return;
  EXPECT_GT(count_in_ptx(compiled, on_amd() ? "v_mfma" : "wgmma.mma_async"), 0);
  EXPECT_EQ(occurrences(to_string(compiled.explain()), "plain loads"), 0);
  EXPECT_TRUE(on_amd() || count_in_ptx(compiled, "ld.global") == 0);
}

TEST_P(Attention, LetsNewQueriesSeeEarlierKeys) {
  const JitOptions lengths = {{B, M, N}};
  const CompiledKernel widest = check({1, 2, 1, 200, 128, 128}, own_schedule(), lengths);
  EXPECT_TRUE(!on_amd() || widest.explain().spill_bytes == 0);
  check({2, 1, 130, 163, 16, 48}, own_schedule(), lengths);
  check({1, 1, 1, 1, 64, 64}, own_schedule(), lengths);
}

TEST_P(Attention, IsRightUnderOtherSchedules) {
  const Schedule plain = Schedule().tile({{B, 1}, {Dim("H"), 1}, {M, 64}, {N, 32}});
  for (const Schedule& schedule :
       {plain,
        Schedule(plain)
            .waves({{M, 4}, {N, 2}})
            .stage({"k", "v"}, {.ahead = 2})
            .cluster(M, cluster_on(device(), 2)),
        own_schedule().tile({{N, 32}}).persistent().overlap_products().cut(N, 2)}) {
    check({1, 5, 133, 140, 32, 16}, schedule);
  }
}

}  // namespace
}  // namespace swell::test
