// Loops in which one product's result is the next one's operand, and the directives that are made for those.
#include <gmock/gmock.h>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/mistakes.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr int kStep = 32, kDepth = 16, kColumns = 32, kPeriod = 101;

/// Each step adds relu(x * up^T) * down to the sum, with the sum's sign turned first. Odd steps leave out the
/// relu.
Kernel chain(bool doubles_afterwards = false) {
  KernelBuilder kernel("chain");
  const Tensor up = kernel.input("up", bf16, {N, K}), down = kernel.input("down", bf16, {N, L});
  const Tile x = read(kernel.input("x", bf16, {M, K}));
  const Tiles start = {full(f32, {M, L}, 3), zeros(f32, {M})};
  const Tiles sums = iterate(N, start, [&](const Tiles& so_far) {
    const Tile turned = -so_far[0], inner = mma(x, read(up), zeros(f32, {M, N}));
    const Tile hidden = branch(
                            origin(N) / kStep % 2 == 0, [&] { return Tiles{maximum(inner, 0)}; },
                            [&] { return Tiles{inner}; })
                            .front();
    const Tile total = mma(cast(hidden, bf16), read(down), turned);
    return Tiles{doubles_afterwards ? total * 2 : total, so_far[1] + sum(hidden, N)};
  });
  write(kernel.output("y", f32, {M, L}), sums[0] + sums[1]);
  return kernel.finish();
}

Schedule tiles(int waves) { return Schedule().tile({{M, 16 * waves}, {N, kStep}}).waves({{M, waves}}); }

Schedule deferred(int waves, int ahead = 1) {
  return tiles(waves).stage({"x", "up", "down"}, {.ahead = ahead, .by = Role::producer}).defer_products();
}

CompiledKernel compiled_for(const std::string& target, const Kernel& kernel, const Schedule& schedule) {
  return compile(kernel, schedule, {.target = target, .shape = {{K, kDepth}, {L, kColumns}}});
}

class ChainedProducts : public DeviceTest {
 protected:
  /// Every hidden value is an integer of at most 64, so all sums are exact.
  void check(const Schedule& schedule, int rows, const std::vector<int>& lengths) const {
    SCOPED_TRACE(to_string(schedule));
    const CompiledKernel compiled = compiled_for(device().target(), chain(), schedule);
    expect_assembles(compiled);
    for (const int length : lengths) {
      // The rows repeat, so that the reference need not take them all.
      const Numbers own = integers(bf16, {kPeriod, kDepth}, 1, -2, 2);
      const Array x = tabulate(bf16, {rows, kDepth}, [&](int m, int k) { return own(m % kPeriod, k); });
      const Numbers up = integers(bf16, {length, kDepth}, 2, -2, 2);
      const Numbers down = integers(bf16, {length, kColumns}, 3);
      const Numbers inner = product_of(own.array(), up.array());
      const int steps = (length + kStep - 1) / kStep;
      const auto expected = [&](int m, int l) {
        return (steps % 2 == 0 ? 3 : -3) + sum_over(0, length, [&](int n) {
                 const double hidden = n / kStep % 2 == 0 ? std::max(inner(m, n), 0.0) : inner(m, n);
                 return hidden * (1 + ((steps - n / kStep) % 2 == 1 ? down(n, l) : -down(n, l)));
               });
      };
      const Numbers sums = tabulate(f32, {kPeriod, kColumns}, expected);
      Array y = poisoned(f32, {rows, kColumns});
      compiled.run(device(), {{"x", x}, {"up", up}, {"down", down}, {"y", y}});
      EXPECT_TRUE(
          close_to(y, tabulate(f32, y.shape(), [&](int m, int l) { return sums(m % kPeriod, l); }), 0))
          << length;
    }
  }
};
SWELL_ON_EVERY_DEVICE(ChainedProducts);
SWELL_ON_AMD_EMULATORS(ChainedProducts);

TEST_P(ChainedProducts, AreRightWhenDeferredInLoopsOfAnyLength) {
  const Schedule schedule =
      on_amd() ? tiles(4).stage({"up", "down"}, {.ahead = 1}).defer_products() : deferred(4);
  check(schedule, 70, {0, 7, 32, 40, 64, 96, 170});
  if (!on_amd()) check(deferred(4, 0), 70, {32, 170});
}

TEST_P(ChainedProducts, KeepTheFirstResultInRegisters) {
  for (const int rows : on_amd() ? std::vector{16, 32} : std::vector{64}) {
    const Schedule schedule =
        tiles(4).tile({{M, 128}}).instruction(rows).stage({"x", "up", "down"}).assume(N % kStep == 0);
    check(schedule, 70, {64});
    if (on_cpu()) return;
    const std::string text = compiled_for(device().target(), chain(), schedule).text(Form::distributed);
    EXPECT_THAT(text, HasSubstr("mma N"));
    EXPECT_THAT(text, Not(HasSubstr("store shared")));
  }
}

TEST_P(ChainedProducts, TakeEveryTileOnceWhenMirrored) {
  for (const int rows : {10, 128, 300}) check(tiles(4).mirror(M), rows, {40});
  check(tiles(4).mirror(M).persistent(), on_gpu() ? 18000 : 570, {32});
}

class StaggeredGroups : public ChainedProducts {};
SWELL_ON_EVERY_DEVICE(StaggeredGroups);

TEST_P(StaggeredGroups, TakeTurnsAcrossStepsAndTiles) {
  check(deferred(8).stagger().persistent().mirror(M).stage({"y"}), on_gpu() ? 35000 : 700, {0, 32, 110});
  check(deferred(12, 0).stagger(), 200, {100});
  check(tiles(8).stage({"up", "down"}, {.ahead = 1}).stagger(), 130, {100});
}

TEST(DeferredProducts, FlyWhileTheNextStepsResultIsUsed) {
  const CompiledKernel compiled =
      compiled_for("sm_90a", chain(), deferred(8).stagger().assume(N % kStep == 0));
  EXPECT_EQ(count_in_ptx(compiled, "wgmma.wait_group.sync.aligned 1"), 1);
  // The first turn is given, and then one ends in the first step, in the loop and after it.
  EXPECT_EQ(count_in_ptx(compiled, "bar.arrive"), 4);
  EXPECT_THAT(to_string(compiled.explain()), Not(HasSubstr("serialized")));
  const Schedule in_order = deferred(8).defer_products(false);
  EXPECT_EQ(count_in_ptx(compiled_for("sm_90a", chain(), in_order), "wgmma.wait_group.sync.aligned 1"), 0);
}

TEST(DeferredProducts, StayInTheirStepWithANoteWhereTheyMust) {
  const auto notes = [](const Kernel& kernel, const Schedule& schedule) {
    return to_string(compiled_for("sm_90a", kernel, schedule).explain());
  };
  EXPECT_THAT(notes(chain(true), deferred(4)),
              HasSubstr("not deferred, because its own step uses its result"));
  EXPECT_THAT(notes(chain(), deferred(4).stage({"up"}, {.ahead = 1})), HasSubstr("producers do not stage"));
  EXPECT_THAT(notes(chain(), tiles(4).defer_products()), HasSubstr("where they are staged"));
  EXPECT_THAT(notes(chain(), deferred(4).cut(N, 2)), HasSubstr("this product is not deferred"));
}

TEST(ChainedProductSchedules, AreRefusedWhereTheyCannotWork) {
  EXPECT_TRUE(refused([] { compiled_for("sm_90a", chain(), tiles(4).stagger()); }, {"several groups of 4"}));
  EXPECT_TRUE(refused([] { compiled_for("sm_90a", chain(), tiles(4).mirror(N)); }, {"N is not spread"}));
  EXPECT_TRUE(
      refused([] { compiled_for("sm_90a", chain(), tiles(4).mirror(M).cluster(M, 2)); }, {"no clusters"}));
}

TEST_P(ChainedProducts, TakeAnUnchangingOperandInAWhileLoop) {
  const Array a = integers(bf16, {64, 16}, 1), b = integers(bf16, {16, 16}, 2), c = poisoned(f32, {64, 16});
  const Array steps = Array::from_doubles(i32, {}, std::vector{2.0});
  KernelBuilder kernel("twice");
  const Tile left = read(kernel.input("a", bf16, {M, K})), right = read(kernel.input("b", bf16, {N, K}));
  const Tiles results =
      repeat_while([](const Tiles& carried) { return carried[1] > 0; },
                   {zeros(f32, {M, N}), read(kernel.input("steps", i32, {}))},
                   [&](const Tiles& carried) { return Tiles{mma(left, right, carried[0]), carried[1] - 1}; });
  write(kernel.output("c", f32, {M, N}), results[0] * 0.5);
  run(kernel.finish(), Schedule().waves({{M, 4}}), {{"a", a}, {"b", b}, {"steps", steps}, {"c", c}});
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
}

TEST(ChainedProductsInPtx, CopyAnOperandThatNoStepChangesInEachStep) {
  // Only a staged x is read from shared memory. ptxas may overwrite registers that a loop merely reads.
  EXPECT_EQ(count_in_ptx(compiled_for("sm_90a", chain(), deferred(4)), "%ctaid.z"), 0);
  EXPECT_GT(count_in_ptx(compiled_for("sm_90a", chain(), tiles(4)), "%ctaid.z"), 0);
}

}  // namespace
}  // namespace swell::test
