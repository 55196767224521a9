#include "listing.h"

namespace swell::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const std::string kCopy = "buffer_load_dword v0, s[0:3], 0, m0 | offen lds",
                  kProduct = "a[0:15] = v_mfma_f32_32x32x8_f16 v[40:41], v[42:43], a[0:15]";

std::string load(int number) {
  return "v" + std::to_string(number) + " = buffer_load_dword v0, s[0:3], 0 | offen";
}
std::string read(int number) { return "v" + std::to_string(number) + " = ds_read_b32 v0"; }
std::string use(int number) { return "v50 = v_mov_b32 v" + std::to_string(number); }

/// The counts of each wait, in order.
Lines waits_in(const Lines& lines) {
  backend::direct::Code code = parse_code(lines);
  insert_waits(code);
  Lines waits = starting_with(lines_of(code), "s_waitcnt");
  for (std::string& wait : waits) wait.erase(0, wait.find(' ') + 1);
  return waits;
}

TEST(Waits, LeaveYoungerAccessesUnfinished) {
  EXPECT_THAT(waits_in({load(1), read(2), load(3), "buffer_store_dword v9, v0, s[0:3], 0", read(4), use(1),
                        use(1), use(2), "v50 = v_add_u32 v3, v4"}),
              ElementsAre("vmcnt(2)", "lgkmcnt(1)", "vmcnt(1) lgkmcnt(0)"));
}

TEST(Waits, StayHoweverManyInstructionsLieBetween) {
  Lines lines = {load(1), read(2)};
  lines.insert(lines.end(), 500, kProduct);
  lines.insert(lines.end(), {use(1), use(2)});
  EXPECT_THAT(waits_in(lines), ElementsAre("vmcnt(0)", "lgkmcnt(0)"));
}

TEST(Waits, AreCountedAcrossTheBackEdge) {
  EXPECT_THAT(waits_in({"label 1", use(1), load(1), load(2), load(3), "s_cbranch_scc1 1"}),
              ElementsAre("vmcnt(2)"));
  // The first trip has fewer loads after it than the others.
  EXPECT_THAT(waits_in({load(1), load(2), "label 1", use(1), load(1), load(2), load(3), "s_cbranch_scc1 1"}),
              ElementsAre("vmcnt(1)"));
}

TEST(Waits, CountOnlyWhatEveryPathIssues) {
  EXPECT_THAT(waits_in({load(1), load(2), "s_cbranch_scc0 1", load(3), "label 1", use(1)}),
              ElementsAre("vmcnt(1)"));
}

TEST(Waits, ForCopiesSkipTheLoadsBetweenThem) {
  EXPECT_THAT(waits_in({kCopy, load(1), kCopy, load(2), "wait_copies 1", "s_barrier", "wait_copies 1",
                        "s_barrier", "wait_copies 0", "s_barrier"}),
              ElementsAre("vmcnt(3)", "vmcnt(1)"));
}

TEST(Waits, BeforeABarrierAreOneInstructionOrNone) {
  EXPECT_THAT(waits_in({kCopy, "ds_write_b32 v0, v1", "wait_copies 0", "wait_shared", "s_barrier",
                        "wait_shared", "s_barrier"}),
              ElementsAre("vmcnt(0) lgkmcnt(0)"));
}

TEST(Waits, ForAScalarLoadEmptyTheCounter) {
  EXPECT_THAT(waits_in({"s4 = s_load_dword s[0:1], 0", read(1), read(2), use(1), "s5 = s_mov_b32 s4"}),
              ElementsAre("lgkmcnt(1)", "lgkmcnt(0)"));
}

TEST(Waits, ComeBeforeARegisterIsOverwrittenOutOfOrder) {
  EXPECT_THAT(waits_in({load(1), load(1)}), IsEmpty());
  EXPECT_THAT(waits_in({load(1), read(1), "v1 = v_mov_b32 0"}), ElementsAre("vmcnt(0)", "lgkmcnt(0)"));
}

TEST(Waits, FitTheCounters) {
  Lines lines;
  for (int i = 0; i < 70; ++i) lines.insert(lines.end(), {load(100 + i), read(180 + i)});
  lines.push_back("v50 = v_add_u32 v100, v180");
  EXPECT_THAT(waits_in(lines), ElementsAre("vmcnt(62) lgkmcnt(14)"));
}

TEST(Waits, TakeInReadsThatShouldHaveArrived) {
  Lines lines = {read(1), read(2)};
  lines.insert(lines.end(), 4, kProduct);
  lines.insert(lines.end(), {read(3), use(1), use(2), use(3)});
  EXPECT_THAT(waits_in(lines), ElementsAre("lgkmcnt(1)", "lgkmcnt(0)"));
}

}  // namespace
}  // namespace swell::test
