// Each test runs workgroups that pass data correctly, damages them, and sees the report.

#include "common/errors.h"
#include "harness.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;

using GlobalRaces = NeedsLlvm;

constexpr int kGroups = 3, kThreads = 128;

/// s[4:5] is `parts`, s[6:7] is `count`, s[8:9] is `sums`, s2 is the workgroup, v1 is four times the thread's
/// number, v2 is its offset in `parts`, v3 is 0 and v4 is 1.
const std::string kPrologue = R"(
    s_load_dwordx4 s[4:7], s[0:1], 0
    s_load_dwordx2 s[8:9], s[0:1], 16
    v_lshlrev_b32 v1, 2, v0
    v_lshl_add_u32 v2, s2, 9, v1
    v_mov_b32 v3, 0
    v_mov_b32 v4, 1
    s_waitcnt lgkmcnt(0)
)";

/// Each workgroup stores a part and counts itself. The last adds the parts, and sets the count to 0 again.
const std::string kPlain = kPrologue + R"(
    global_store_dword v2, v2, s[4:5] ; part
    s_waitcnt vmcnt(0) ; stored
    s_barrier ; all stored
    v_cmp_eq_u32 vcc, 0, v0
    s_and_saveexec_b64 s[10:11], vcc
    s_cbranch_execz counted
    buffer_wbl2 sc1
    s_waitcnt vmcnt(0) ; written back
    global_atomic_add v5, v3, v4, s[6:7] sc0
    s_waitcnt vmcnt(0) ; counted
    buffer_inv sc1
    ds_write_b32 v3, v5
    s_waitcnt lgkmcnt(0)
  counted:
    s_mov_b64 exec, s[10:11]
    s_barrier
    ds_read_b32 v5, v3
    s_waitcnt lgkmcnt(0)
    v_cmp_eq_u32 vcc, 2, v5
    s_cbranch_vccz done
    global_load_dword v6, v1, s[4:5] offset:0
    global_load_dword v7, v1, s[4:5] offset:512
    global_load_dword v8, v1, s[4:5] offset:1024
    s_waitcnt vmcnt(0)
    v_add3_u32 v6, v6, v7, v8
    global_store_dword v1, v6, s[8:9]
    global_store_dword v3, v3, s[6:7]
  done:
)";

std::string replaced(std::string text, const std::string& old, const std::string& with = "") {
  return text.replace(text.find(old), old.size(), with);
}

/// The same with accesses that go past the caches.
std::string coherent() {
  std::string body = replaced(replaced(kPlain, "buffer_wbl2 sc1"), "buffer_inv sc1");
  for (const std::string offset : {"offset:0", "offset:512", "offset:1024"})
    body = replaced(body, offset, offset + " sc1");
  return replaced(body, "; part", "sc1 ; part");
}

struct Memory {
  Array parts{i32, {kGroups * kThreads}}, count{i32, {1}}, sums{i32, {kThreads}};
};

Memory run(const std::string& body, const std::string& chip = "gfx950") {
  Memory memory;
  sim::amd::emulate(
      assemble_kernel(body, chip),
      LaunchBuilder(kThreads, kGroups).out(memory.parts).out(memory.count).out(memory.sums).launch);
  return memory;
}

std::string report_on(const std::string& body) {
  return error_of([&] { run(body); }, Error::Kind::fault);
}

TEST_F(GlobalRaces, TheLastWorkgroupToArriveReadsEveryPart) {
  // A write-back also covers what other waves stored before a barrier, as LLVM's fences assume.
  for (const std::string& body : {kPlain, coherent(), replaced(kPlain, "s_waitcnt vmcnt(0) ; stored")}) {
    for (const std::string& chip : kAmdChips) {
      const Memory memory = run(body, chip);
      for (int i = 0; i < kThreads; ++i) ASSERT_EQ(memory.sums.as<int>()[i], 12 * i + 1536);
      EXPECT_EQ(memory.count.as<int>()[0], 0);
    }
  }
}

TEST_F(GlobalRaces, APlainStoreNeedsAWriteBackThatWasWaitedFor) {
  const auto stays_in_l2 = AllOf(HasSubstr("races on byte"), HasSubstr("global_store_dword v2, v2"),
                                 HasSubstr("still be in its die's L2"));
  EXPECT_THAT(report_on(replaced(kPlain, "buffer_wbl2 sc1")), stays_in_l2);
  EXPECT_THAT(report_on(replaced(kPlain, "buffer_wbl2 sc1", "buffer_wbl2 sc0")), stays_in_l2);
  EXPECT_THAT(report_on(replaced(kPlain, "s_waitcnt vmcnt(0) ; written back")), stays_in_l2);
  EXPECT_THAT(report_on(replaced(coherent(), "sc1 ; part")), stays_in_l2);
}

TEST_F(GlobalRaces, APlainLoadNeedsAnInvalidationAfterTheSignal) {
  const auto stale = HasSubstr("stale cache line");
  const std::string without = replaced(kPlain, "buffer_inv sc1");
  EXPECT_THAT(report_on(without), stale);
  EXPECT_THAT(
      report_on(replaced(without, "s_waitcnt vmcnt(0) ; counted", "buffer_inv sc1\ns_waitcnt vmcnt(0)")),
      stale);
  EXPECT_THAT(report_on(replaced(kPlain, "buffer_inv sc1", "buffer_inv sc0")), stale);
  EXPECT_THAT(report_on(replaced(kPlain, "  done:", "s_load_dwordx2 s[12:13], s[4:5], 508\ndone:")),
              HasSubstr("scalar cache"));
}

TEST_F(GlobalRaces, ASignalCoversOnlyWhatWasWaitedForBeforeABarrier) {
  const auto unordered = HasSubstr("must wait for its access and then signal");
  EXPECT_THAT(report_on(replaced(coherent(), "s_waitcnt vmcnt(0) ; stored")), unordered);
  for (const std::string& body : {kPlain, coherent()})
    EXPECT_THAT(report_on(replaced(body, "s_barrier ; all stored")), unordered);
  EXPECT_THAT(report_on(replaced(coherent(), "s_cbranch_vccz done")), unordered);
}

TEST_F(GlobalRaces, AFlagPassesDataAlongAChain) {
  // Each workgroup waits until the count is its number, adds one to the sums, and raises the count.
  const std::string chain = kPrologue + R"(
    poll:
      s_sleep 1
      global_load_dword v5, v3, s[6:7] sc1
      s_waitcnt vmcnt(0)
      v_cmp_eq_u32 vcc, s2, v5
      s_cbranch_vccz poll
      global_load_dword v6, v1, s[8:9] sc1
      s_waitcnt vmcnt(0)
      v_add_u32 v6, 1, v6
      global_store_dword v1, v6, s[8:9] sc1
      s_waitcnt vmcnt(0) ; stored
      s_barrier
      v_add_u32 v5, 1, v5
      v_cmp_eq_u32 vcc, 127, v0
      s_and_saveexec_b64 s[10:11], vcc
      global_store_dword v3, v5, s[6:7] sc1
  )";
  EXPECT_THAT(run(chain).sums.to_doubles(), Each(kGroups));
  EXPECT_THAT(report_on(replaced(chain, "s_waitcnt vmcnt(0) ; stored")), HasSubstr("races on byte"));
}

TEST_F(GlobalRaces, WorkgroupsMayShareAWordButNotAByte) {
  const std::string body = kPrologue + "v_add_u32 v1, s2, v1\nglobal_store_byte v1, v4, s[8:9]";
  EXPECT_THAT(run(body).sums.to_doubles(), Each(0x010101));
  EXPECT_THAT(report_on(replaced(body, "store_byte", "store_short")), HasSubstr("races on byte"));
}

TEST_F(GlobalRaces, FloatAtomicsRaceOnlyWithOtherAccesses) {
  const std::string buffer =
      kPrologue + "s_mov_b32 s10, 512\ns_mov_b32 s11, 0x20000\nv_mov_b32 v4, 0x3f80c000\n";
  // The halves are 1 and -2, and three of them make 3 and -6.
  for (const char* atomic :
       {"buffer_atomic_pk_add_bf16 v4, v1, s[8:11], 0 offen", "global_atomic_pk_add_bf16 v1, v4, s[8:9]"}) {
    EXPECT_THAT(run(buffer + atomic).sums.to_doubles(), Each(0x4040c0c0));
  }
  const std::string floats = buffer + "buffer_atomic_add_f32 v4, v1, s[8:11], 0 offen\n";
  EXPECT_THAT(run(floats, "gfx942").sums.to_doubles(), Each(0x40412000));
  EXPECT_THAT(report_on(floats + "global_load_dword v5, v1, s[8:9]"), HasSubstr("races on byte"));
}

TEST_F(GlobalRaces, ACompareAndSwapMayNotChangeBytesPastATensor) {
  const auto swap = [](const std::string& word) {
    Array parts(i32, {1}), half(u16, {1});
    sim::amd::emulate(
        assemble_kernel(kPrologue + "v_mov_b32 v2, " + word + "\nglobal_atomic_cmpswap v3, v[2:3], s[6:7]"),
        LaunchBuilder(1).out(parts).out(half).out(parts).launch);
    return half.as<std::uint16_t>()[0];
  };
  EXPECT_EQ(swap("0x1234"), 0x1234);
  EXPECT_THAT(error_of([&] { swap("0x11234"); }, Error::Kind::fault), HasSubstr("outside every tensor"));
}

}  // namespace
}  // namespace swell::test
