// Liveness, coalescing, allocation and eviction, and what becomes of copies, masks and scalar arithmetic.
#include <fmt/core.h>

#include "listing.h"

namespace swell::test {
namespace {

using namespace backend::direct;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

struct Allocated {
  Usage usage;
  Lines lines;
};

Allocated allocated(const Lines& lines, int budget = 512) {
  Code code = parse_code(lines);
  remove_unused(code);
  coalesce(code);
  const Usage usage = allocate(code, budget);
  if (usage.overflow.empty()) expand(code);
  return {usage, lines_of(code)};
}

/// Each pattern in turn, once for each number below `count`.
Lines repeated(int count, const Lines& patterns) {
  Lines lines;
  for (const std::string& pattern : patterns) {
    for (int i = 0; i < (pattern.find("{0}") == std::string::npos ? 1 : count); ++i)
      lines.push_back(fmt::format(fmt::runtime(pattern), i));
  }
  return lines;
}

TEST(Registers, ThatNothingReadsAreNotComputed) {
  EXPECT_THAT(allocated({"V1 = v_mov_b32 1", "V2 = v_add_u32 V1, V1", "scc = s_cmp_lg_u32 1, 2",
                         "S1 = s_cselect_b32 1, 0, scc", "scc = s_cmp_lg_u32 3, 4",
                         "S2 = s_cselect_b32 1, 0, scc", "m0 = s_mov_b32 S2"})
                  .lines,
              ElementsAre("s_cmp_lg_u32 3, 4", "s_cselect_b32 s0, 1, 0", "s_mov_b32 m0, s0"));
}

TEST(Registers, OfATupleAreFilledByItsLoadsAndAligned) {
  EXPECT_THAT(allocated({"V0 = v_mov_b32 0", "V1[0:1] = ds_read_b64 V0", "V2[0:1] = ds_read_b64 V0",
                         "V3[2:3] = copy V1[0:1]", "V3[0:1] = copy V2[0:1]", "ds_write_b128 V0, V3[0:3]"})
                  .lines,
              ElementsAre("v_mov_b32 v4, 0", "ds_read_b64 v[2:3], v4", "ds_read_b64 v[0:1], v4",
                          "ds_write_b128 v4, v[0:3]"));
  // A pair cannot start at an odd register.
  EXPECT_THAT(
      starting_with(allocated({"V1[0:1] = ds_read_b64 v9", "V3[0:0] = copy 0", "V3[1:2] = copy V1[0:1]",
                               "V3[3:3] = copy 0", "ds_write_b128 v9, V3[0:3]"})
                        .lines,
                    "v_mov_b32"),
      SizeIs(4));
}

TEST(Registers, ThatALoopCarriesStayInPlaceUnlessBothStepsAreLive) {
  EXPECT_THAT(allocated({"V1 = copy 0", "label 1", "V2 = v_add_u32 1, V1", "V1 = copy V2", "s_cbranch_scc1 1",
                         "ds_write_b32 V1, V1"})
                  .lines,
              ElementsAre("v_mov_b32 v0, 0", "label .L1", "v_add_u32 v0, 1, v0", "s_cbranch_scc1 .L1",
                          "ds_write_b32 v0, v0"));
  EXPECT_THAT(allocated({"V1 = copy 0", "label 1", "V2 = v_add_u32 1, V1", "ds_write_b32 V1, V2",
                         "V1 = copy V2", "s_cbranch_scc1 1"})
                  .lines,
              testing::Contains("v_mov_b32 v0, v1"));
}

TEST(Registers, StayLiveAroundALoopThatReadsThem) {
  EXPECT_EQ(allocated({"V1 = copy 0", "label 1", "ds_write_b32 V1, V1", "V2 = copy 1", "ds_write_b32 V2, V2",
                       "s_cbranch_scc1 1"})
                .usage.vectors,
            2);
}

const Lines kSums = {"V900[0:1] = copy 1",
                     "V{0}[0:3] = copy 0",
                     "label 1",
                     "V{0}[0:3] = v_mfma_f32_16x16x16_f16 V900[0:1], V900[0:1], V{0}[0:3]",
                     "s_cbranch_scc1 1",
                     "ds_write_b32 V900[0:0], V{0}[1:1]"};

TEST(Registers, OfSumsGoToTheAccumulatorsWhenTheOthersAreFull) {
  EXPECT_EQ(allocated(repeated(60, kSums)).usage.accumulators, 0);
  const Allocated full = allocated(repeated(64, kSums));
  EXPECT_EQ(full.usage.accumulators, 256);
  EXPECT_THAT(starting_with(full.lines, "v_mfma"), Each(HasSubstr("f16 a[")));
  EXPECT_THAT(starting_with(full.lines, "v_accvgpr_read"), SizeIs(64));
  EXPECT_THAT(allocated(repeated(120, kSums)).usage.overflow, IsEmpty());
}

TEST(Registers, ThatDoNotSufficeAreReportedWithWhatWasLive) {
  EXPECT_THAT(allocated(repeated(128, kSums)).usage.overflow,
              AllOf(HasSubstr("of 512"), HasSubstr("512 for sums")));
  EXPECT_EQ(allocated(repeated(32, kSums), 128).usage.overflow,
            "130 vector registers, of 128, are live at once: 128 for sums, 2 for other values");
}

TEST(Registers, NeverIncludeVccAndSurplusScalarsWaitInLanes) {
  const Lines patterns = {"S{0} = s_mov_b32 {0}", "m0 = s_mov_b32 S{0}"};
  const Allocated full = allocated(repeated(102, patterns)), over = allocated(repeated(200, patterns));
  EXPECT_EQ(full.usage.scalars, 102);
  EXPECT_EQ(full.usage.parked_scalars, 0);
  EXPECT_LE(over.usage.scalars, 102);
  EXPECT_GE(over.usage.parked_scalars, 98);
  EXPECT_THAT(starting_with(over.lines, "v_readlane_b32"), SizeIs(over.usage.parked_scalars));
  EXPECT_THAT(over.lines, Each(Not(HasSubstr("vcc"))));
}

TEST(Copies, ThatOverlapStartAtTheRightEnd) {
  Code code = parse_code({"v[2:4] = copy v[1:3]", "v[0:1] = copy v[1:2]", "s0 = copy v0", "a1 = copy a0"});
  expand(code);
  EXPECT_THAT(lines_of(code),
              ElementsAre("v_mov_b32 v4, v3", "v_mov_b32 v3, v2", "v_mov_b32 v2, v1", "v_mov_b32 v0, v1",
                          "v_mov_b32 v1, v2", "v_readfirstlane_b32 s0, v0", "v_accvgpr_mov_b32 a1, a0"));
}

TEST(Masks, BecomeWritesOfExec) {
  Code code = parse_code({"ds_write_b32 v0, v1, s[0:1]", "ds_write_b32 v0, v2, s[2:3]", "v0 = copy 0"});
  code.instructions[1].masked = code.instructions[2].masked = true;
  expand(code);
  EXPECT_THAT(lines_of(code),
              ElementsAre("s_mov_b64 exec, s[0:1]", "ds_write_b32 v0, v1", "s_mov_b64 exec, s[2:3]",
                          "ds_write_b32 v0, v2", "s_mov_b64 exec, -1", "v_mov_b32 v0, 0"));
}

TEST(Spreading, MovesScalarArithmeticUpAsFarAsItsOperandsAllow) {
  const std::string product = "a[0:3] = v_mfma_f32_16x16x16_f16 v[0:1], v[0:1], a[0:3]";
  Code code = parse_code({product, product, "m0 = s_mov_b32 s5", "buffer_load_dword v9, s[0:3], s4, m0 | lds",
                          product, product, "s4 = s_add_i32 s4, 64", "s6, scc = s_sub_u32 s6, 1",
                          "ds_write_b32 v0, v1"});
  spread(code);
  Lines names;
  for (const Instruction& each : code.instructions) names.push_back(each.name.substr(0, 5));
  EXPECT_THAT(names, ElementsAre("entry", "v_mfm", "s_mov", "v_mfm", "buffe", "v_mfm", "s_add", "v_mfm",
                                 "s_sub", "ds_wr"));
}

}  // namespace
}  // namespace swell::test
