// A schedule is refused with a reason, or it changes nothing.
#include "common/devices.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "gated.h"
#include "gemm_kernel.h"
#include "random_kernel.h"

namespace swell::test {
namespace {

PackedMatrix random_matrix(Dice& dice, Format format, int rows, int columns) {
  const int seed = dice.below(1000);
  if (format == Format::mxfp4) return random_mxfp4(rows, columns, seed, 125, 128);
  return wrap({format}, rows, columns, integers(bf16, {rows, columns}, seed, -3, 3).view());
}

Packing random_packing(Dice& dice, Format format) {
  std::vector layouts = {DataLayout::row_major, DataLayout::row_major, DataLayout::shuffled,
                         DataLayout::k_major};
  if (format != Format::mxfp4) return {format, dice.pick(layouts)};
  if (dice.one_in(3))
    return {format, dice.one_in(3) ? DataLayout::sm90_native_wide : DataLayout::sm90_native};
  return {format, dice.pick(layouts), dice.one_in(2) ? ScaleLayout::shuffled : ScaleLayout::row_major};
}

PackedMatrix random_weights(Dice& dice, const Packing& packing, int rows, int columns) {
  return pack(random_matrix(dice, packing.format, rows, columns), packing.layout, packing.scale_layout);
}

class Random : public DeviceTest {
 protected:
  /// Calls `attempt` with `count` seeds. At least half of its kernels must compile. For a longer search,
  /// --gtest_shuffle with --gtest_repeat takes other seeds each time.
  void search(int count, const std::function<std::optional<CompiledKernel>(Dice&)>& attempt) const {
    const int round = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
    const int first = (2 * round + (device().target() == "gfx942" ? 1 : 0)) * count;
    int compiled = 0;
    for (int seed = first; seed < first + count; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Dice dice(seed);
      const std::optional<CompiledKernel> kernel = attempt(dice);
      // ptxas takes longer than all the rest.
      if (kernel && ++compiled % 4 == 0) expect_assembles(*kernel);
    }
    EXPECT_GE(2 * compiled, count);
  }
};
INSTANTIATE_TEST_SUITE_P(, Random, testing::Values("sim:sm_90a", "cuda"), device_label);

class RandomSchedules : public Random {};
INSTANTIATE_TEST_SUITE_P(, RandomSchedules, testing::Values("sim:sm_90a", "cuda"), device_label);
INSTANTIATE_TEST_SUITE_P(Amd, RandomSchedules, testing::Values("sim:gfx950 direct", "sim:gfx942 llvm"),
                         device_label);

TEST_P(RandomSchedules, OfGemmAgreeWithCpu) {
  search(80, [&](Dice& dice) {
    const Packing packing = random_packing(dice, dice.one_in(2) ? Format::mxfp4 : Format::bf16);
    const bool blocks = packing.format == Format::mxfp4;
    const int m = 1 + dice.below(150), n = dice.one_in(3) ? 1 + dice.below(150) : 8 + 8 * dice.below(20);
    const int k = blocks ? 32 * dice.below(14) : dice.one_in(4) ? dice.below(300) : 8 * dice.below(40);
    const PackedMatrix a = random_matrix(dice, blocks && dice.one_in(3) ? Format::mxfp4 : Format::bf16, m, k);
    const PackedMatrix b = random_weights(dice, packing, n, k);
    const Scalar type = dice.one_in(2) ? bf16 : f32;
    return try_random_schedule(dice,
                               {kernels::gemm_kernel(a.packing(), packing, type),
                                {{"a", a}, {"b", b}},
                                {{"c", poisoned(type, {m, n})}},
                                {},
                                0,
                                true,
                                true},
                               device());
  });
}

TEST_P(RandomSchedules, OfTheGatedExampleAgreeWithCpu) {
  search(40, [&](Dice& dice) {
    const Packing packing = random_packing(dice, Format::mxfp4);
    const int m = 1 + dice.below(100), n = 8 + 8 * dice.below(20), k = 32 + 32 * dice.below(10);
    const PackedMatrix w1 = random_weights(dice, packing, n, k), w3 = random_weights(dice, packing, n, k);
    const Array x = integers(bf16, {m, k}, 1, -1, 1), bias = integers(bf16, {n}, 2);
    // A GPU's sigmoid may move a result to the next bf16.
    return try_random_schedule(dice,
                               {examples::gated_kernel(packing),
                                {{"x", x}, {"w1", w1}, {"w3", w3}, {"bias", bias}},
                                {{"y", poisoned(bf16, {m, n})}},
                                {},
                                on_simulator() ? 0 : 0x1p-7,
                                true,
                                true},
                               device());
  });
}

TEST_P(Random, KernelsAgreeWithCpu) {
  search(60, [&](Dice& dice) {
    std::vector<Array> inputs;
    return try_random_schedule(dice, random_kernel(dice, dice.one_in(2), inputs), device());
  });
}

}  // namespace
}  // namespace swell::test
