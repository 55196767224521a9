#include "backend/direct/integers.h"
#include "backend/direct/uniformity.h"
#include "backend/pipeline.h"
#include "common/kernels.h"
#include "lang/kernel.h"
#include "listing.h"

namespace swell::test {
namespace {

using namespace backend::direct;
using backend::direct::Operand;
using testing::ElementsAre;

class Selection : public testing::Test {
 protected:
  /// The mnemonics of what has been selected, with "copy" for what made an operand legal.
  Lines names() {
    Lines found;
    for (const Instruction& each : out.finish().instructions) found.push_back(each.name);
    return {found.begin() + 1, found.end()};
  }

  Emitter out{true};
  const Operand s = out.incoming(File::scalar, 0), t = out.incoming(File::scalar, 1),
                v = out.incoming(File::vector, 0);
};

TEST_F(Selection, UsesTheScalarUnitWhereItCanAndComputesNothingTwice) {
  const Operand sum = compute(out, Alu::add, s, t);
  EXPECT_EQ(compute(out, Alu::add, s, t), sum);
  EXPECT_EQ(compute(out, Alu::multiply, constant(6), constant(7)), constant(42));
  compute(out, Alu::add, compute(out, Alu::multiply, v, constant(16)), sum);
  EXPECT_THAT(names(), ElementsAre("s_add_i32", "v_lshlrev_b32", "v_lshl_add_u32"));
}

TEST_F(Selection, PutsOneScalarOrLiteralOnTheConstantBus) {
  out.vector("v_fma_f32", {s, s, constant(0x40000000)});
  out.vector("v_fma_f32", {s, t, v});
  EXPECT_THAT(names(), ElementsAre("v_fma_f32", "copy", "v_fma_f32"));
}

TEST_F(Selection, CountsAMaskAsThatScalar) {
  choose(out, compare(out, Relation::less, true, {v}, {s}), t, constant(64));
  EXPECT_THAT(names(), ElementsAre("v_cmp_lt_i32", "copy", "v_cndmask_b32"));
}

TEST_F(Selection, KeepsLiteralsToTheFormsThatHoldThem) {
  compute(out, Alu::subtract, v, constant(1000));
  compute(out, Alu::multiply, v, constant(1000));
  out.scalar("s_min_i32", {constant(2000), constant(3000)});
  EXPECT_THAT(names(), ElementsAre("v_subrev_u32", "copy", "v_mul_lo_u32", "copy", "s_min_i32"));
}

TEST_F(Selection, LeavesWhatALoopDoesNotChangeBeforeIt) {
  out.open(true);
  compute(out, Alu::multiply, out.fresh(File::vector), constant(1000));
  EXPECT_THAT(out.close(), ElementsAre(testing::Field(&Instruction::name, "v_mul_lo_u32")));
  EXPECT_THAT(names(), ElementsAre("copy"));
}

TEST(Uniformity, FollowsValuesAroundLoops) {
  KernelBuilder kernel("carry");
  const Tile zero = zeros(i32, {}), loaded = read(kernel.input("x", i32, {}));
  // What was read reaches the second value only after a trip, and the bound reaches none.
  const Tiles last =
      repeat(0, Index(loaded), {zero, zero + 1, zero + 2}, [&](const Index& i, const Tiles& carried) {
        return Tiles{carried[0] * 3 + i, carried[2], carried[2] + loaded};
      });
  write(kernel.output("y", i32, {N}), last[0] + last[1] + position(N));
  const Schedule schedule = Schedule().tile({{N, 64}});
  const lang::Directives& directives = lang::directives_of(schedule);
  const target::Target& chip = target::find_target("gfx950");
  const ir::Function function = backend::to_thread_ir(
      backend::to_distributed_ir(backend::to_tile_ir(lang::function_of(kernel.finish()), directives, {}),
                                 directives, chip),
      directives, chip);
  const ir::ValueSet per_lane = per_lane_values(function);
  std::vector<bool> differs;
  for (const ir::ValueId value :
       std::ranges::find(function.body.ops, ir::Opcode::loop, &ir::Op::code)->regions[0].arguments)
    differs.push_back(per_lane.contains(value));
  EXPECT_THAT(differs, ElementsAre(false, false, true, true));
}

}  // namespace
}  // namespace swell::test
