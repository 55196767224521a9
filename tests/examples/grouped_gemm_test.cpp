#include "grouped_gemm.h"

#include <algorithm>
#include <cmath>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

constexpr int kTokens = 50, kRows = 230;

class GroupedGemm : public DeviceTest {
 protected:
  void check(const std::vector<double>& offsets, int n, int k, const JitOptions& options = {}) const {
    const Numbers x = integers(bf16, {kTokens, k}, 1), w = integers(bf16, {std::ssize(offsets) - 1, n, k}, 2);
    const Numbers rows = integers(i32, {kRows}, 3, 0, kTokens - 1), edges = vector_of(i32, offsets);
    Array y = poisoned(bf16, {kRows, n});
    run(examples::grouped_gemm_kernel(),
        on_amd() ? examples::grouped_gemm_schedule_gfx() : examples::grouped_gemm_schedule(),
        {{"x", x}, {"w", w}, {"rows", rows}, {"offsets", edges}, {"y", y}}, options);
    EXPECT_TRUE(same_bits(
        y, tabulate(bf16, {kRows, n}, [&](int r, int column) {
          if (r < offsets.front() || r >= offsets.back()) return poison(bf16);
          const std::int64_t expert = std::ranges::upper_bound(offsets, r) - offsets.begin() - 1;
          return sum_over(0, k, [&](int i) { return x(std::lround(rows(r)), i) * w(expert, column, i); });
        })));
  }
};
SWELL_ON_EVERY_DEVICE(GroupedGemm);
SWELL_ON_AMD_EMULATORS(GroupedGemm);

TEST_P(GroupedGemm, GivesEachRowItsExpert) { check({0, 0, 1, 65, 65, 65, 200, 230, 230}, 136, 72); }

TEST_P(GroupedGemm, LeavesRowsWithNoExpertAlone) {
  check({3, 20, 20, 149}, 21, 200, {{Dim("T"), Dim("R"), Dim("E"), Dim("Edges")}});
  check({7, 7, 7}, 8, 64);
}

TEST_P(GroupedGemm, TakesSizesThatTheCopyEngineCannot) { check({0, 70, 230}, 19, 67, {{N, K}}); }

}  // namespace
}  // namespace swell::test
