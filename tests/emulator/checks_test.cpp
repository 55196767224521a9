// Each test runs correct code, damages it, and sees the report.

#include "backend/llvm/toolchain.h"
#include "common/errors.h"
#include "harness.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Checks = NeedsLlvm;

/// s[4:5] is `in`, s[6:7] is `out`, s[8:11] is a buffer over `in`, and v1 is four times the thread's number.
constexpr const char* kPrologue = R"(
    s_load_dwordx4 s[4:7], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0) ; arguments
    s_mov_b64 s[8:9], s[4:5]
    s_mov_b32 s10, 512
    s_mov_b32 s11, 0x20000
)";

/// Two waves copy `in` to LDS, and each stores the other's part. Then they reuse the LDS.
const std::string kExchange = kPrologue + std::string(R"(
    v_readfirstlane_b32 s12, v1
    s_mov_b32 m0, s12
    s_nop 0 ; m0
    buffer_load_dword v1, s[8:11], 0 offen lds
    global_load_dword v4, v1, s[4:5]
    s_waitcnt vmcnt(1) ; copy
    ds_read_b32 v5, v1
    s_waitcnt lgkmcnt(0)
    s_barrier ; filled
    v_xor_b32 v2, 256, v1
    ds_read_b32 v3, v2
    s_waitcnt lgkmcnt(0) ; read
    s_barrier ; drained
    ds_write_b32 v1, v0
    s_waitcnt vmcnt(0) lgkmcnt(0) ; load
    v_sub_u32 v4, v4, v5
    v_add_u32 v3, v3, v4
    global_store_dword v1, v3, s[6:7]
)");

Array run(const std::string& body, const std::string& chip = "gfx950") {
  const Array in = random_integers(i32, {128}, -1000, 1000, 1);
  Array out(i32, {128});
  LaunchBuilder builder(128);
  builder.launch.instruction_limit = 10'000;
  sim::amd::emulate(assemble_kernel(body, chip), builder.in(in).out(out).launch);
  return out;
}

std::string replaced(std::string text, const std::string& old, const std::string& with) {
  return text.replace(text.find(old), old.size(), with);
}

/// The report on `body`, which is correct, once `old` is replaced.
std::string report_on(const std::string& body, const std::string& old, const std::string& with = "",
                      const std::string& chip = "gfx950") {
  EXPECT_NO_THROW(run(body, chip)) << body;
  return error_of([&] { run(replaced(body, old, with), chip); }, Error::Kind::fault);
}

TEST_F(Checks, TheUndamagedKernelIsRight) {
  const Array in = random_integers(i32, {128}, -1000, 1000, 1);
  for (const std::string& chip : kAmdChips) {
    const Array out = run(kExchange, chip);
    for (int i = 0; i < 128; ++i) ASSERT_EQ(out.as<int>()[i], in.as<int>()[i ^ 64]);
  }
}

TEST_F(Checks, ARegisterIsNotUsedBeforeItsWait) {
  EXPECT_THAT(report_on(kExchange, "s_waitcnt vmcnt(0) lgkmcnt(0) ; load"),
              AllOf(HasSubstr("wave 0"), HasSubstr("reads v4 before a wait"),
                    HasSubstr("global_load_dword v4"), HasSubstr("vmcnt(0)")));
  EXPECT_THAT(report_on(kExchange, "s_waitcnt vmcnt(0) lgkmcnt(0) ; load", "v_mov_b32 v4, 0"),
              HasSubstr("overwrites v4"));
}

TEST_F(Checks, ScalarLoadsReturnInAnyOrder) {
  EXPECT_THAT(report_on(kExchange, "s_waitcnt lgkmcnt(0) ; arguments",
                        "s_load_dword s20, s[0:1], 0\ns_waitcnt lgkmcnt(1)"),
              HasSubstr("reads s4 before a wait"));
}

TEST_F(Checks, ADirectCopyLastsUntilItsWait) {
  EXPECT_THAT(report_on(kExchange, "vmcnt(1) ; copy", "vmcnt(2)"),
              AllOf(HasSubstr("LDS bytes 0 to 3 before a wait"), HasSubstr("vmcnt(1)")));
}

TEST_F(Checks, WavesShareLdsOnlyAcrossABarrier) {
  EXPECT_THAT(report_on(kExchange, "s_barrier ; filled"),
              AllOf(HasSubstr("races on LDS bytes 256"), HasSubstr("wave 0"), HasSubstr("wave 1")));
  EXPECT_THAT(report_on(kExchange, "s_barrier ; drained"),
              AllOf(HasSubstr("races"), HasSubstr("ds_write_b32")));
}

TEST_F(Checks, ABarrierOrdersOnlyWhatWasWaitedFor) {
  EXPECT_THAT(report_on(kExchange, "s_waitcnt lgkmcnt(0) ; read"),
              AllOf(HasSubstr("races"), HasSubstr("ds_read_b32 v3")));
}

TEST_F(Checks, AllWavesReachABarrier) {
  EXPECT_THAT(report_on(kExchange, "s_barrier ; drained",
                        "s_cmp_eq_u32 s12, 0\ns_cbranch_scc1 on\ns_endpgm\non: s_barrier"),
              HasSubstr("not all waves reach: wave 1 ended"));
}

TEST_F(Checks, UndefinedBitsMayBeDroppedButNotUsed) {
  const std::string load =
      kPrologue +
      std::string(
          "ds_write_b16 v1, v0\nds_read_b32 v2, v1\ns_waitcnt lgkmcnt(0)\nv_and_b32 v2, 0xffff, v2\n");
  const auto unmasked = [&](const std::string& use) { return report_on(load + use, "0xffff", "0x1ffff"); };
  EXPECT_THAT(unmasked("global_store_dword v1, v2, s[6:7]"),
              AllOf(HasSubstr("as the data of a store"), HasSubstr("ds_read_b32 v2"),
                    HasSubstr("LDS bytes that nothing wrote")));
  EXPECT_THAT(unmasked("global_load_dword v3, v2, s[4:5]"), HasSubstr("in an address"));
  EXPECT_THAT(unmasked("v_cmp_eq_u32 vcc, 1, v2\ns_cbranch_vccz 0"), HasSubstr("to decide a branch"));
  EXPECT_THAT(report_on(kExchange, "v_add_u32 v3, v3, v4", "v_add_u32 v3, v3, v9"),
              HasSubstr("a register that nothing wrote"));
}

TEST_F(Checks, AccessesStayInsideTheirMemory) {
  EXPECT_THAT(report_on(kExchange, "v3, s[6:7]", "v3, s[6:7] offset:4"),
              AllOf(HasSubstr("wave 1"), HasSubstr("lane 63: at byte 512 of 'out'")));
  EXPECT_THAT(report_on(kExchange, "v4, v1, s[4:5]", "v4, v1, s[4:5] offset:-4"),
              HasSubstr("at byte -4 of 'in'"));
  EXPECT_THAT(report_on(kExchange, "v3, s[6:7]", "v3, s[4:5]"), HasSubstr("changes 'in'"));
  EXPECT_THAT(report_on(kExchange, "v3, v2", "v3, v2 offset:1024"),
              HasSubstr("the workgroup has 1024 bytes"));
  EXPECT_THAT(report_on(kExchange, "v_sub_u32 v4", "v_sub_u32 v64"), HasSubstr("allocates 64 VGPRs"));
}

TEST_F(Checks, ABufferReadsZeroPastItsRangeWhicheverWayThatIsChecked) {
  const std::string body = kPrologue + std::string(
                                           "buffer_load_dword v2, v1, s[8:11], 0 offen offset:8\ns_waitcnt "
                                           "vmcnt(0)\nglobal_store_dword v1, v2, s[6:7]");
  const Array in = random_integers(i32, {128}, -1000, 1000, 1), out = run(body);
  for (int i = 0; i < 128; ++i) ASSERT_EQ(out.as<int>()[i], i < 126 ? in.as<int>()[i + 2] : 0);
  EXPECT_THAT(report_on(body, "0 offen offset:8", "8 offen"), HasSubstr("counts the scalar offset"));
  EXPECT_THAT(report_on(body, "s10, 512", "s10, 510"), HasSubstr("partly outside"));
}

TEST_F(Checks, AnEndlessLoopEnds) {
  EXPECT_THAT(report_on(kExchange, "s_nop 0 ; m0", "again: s_branch again"), HasSubstr("seems not to end"));
}

struct Hazard {
  std::string first, second;
  int wait_states;
  std::string chip = "gfx950";
};

TEST_F(Checks, EachHazardNeedsExactlyItsWaitStates) {
  const std::string fp4 = "v_mfma_f32_16x16x128_f8f6f4 v[20:23], v[4:7], v[4:7], v[24:27] cbsz:4 blgp:4";
  const std::string use = "v_mov_b32 v2, v20";
  const std::vector<Hazard> hazards = {
      {fp4, use, 8},
      {fp4, "ds_write_b32 v1, v20", 8},
      {fp4, "v_mov_b32 v20, 0", 8},
      {fp4, "v_mov_b32 v24, 0", 3},
      {fp4, "v_mfma_f32_16x16x32_f16 a[0:3], v[20:23], v[4:7], 0", 8},
      {fp4, "v_mfma_f32_16x16x32_f16 v[28:31], v[4:7], v[4:7], v[22:25]", 6},
      {"v_mfma_f32_16x16x128_f8f6f4 v[20:23], v[4:11], v[4:7], 0 blgp:4", use, 12},
      {"v_mfma_f32_32x32x64_f8f6f4 v[20:35], v[4:7], v[4:7], 0 cbsz:4 blgp:4", use, 12},
      {"v_mfma_f32_32x32x64_f8f6f4 v[20:35], v[4:11], v[4:11], 0", use, 20},
      {"v_mfma_f32_16x16x16_bf16 v[20:23], v[4:5], v[4:5], 0", use, 7, "gfx942"},
      {"v_mov_b32 v4, 0", fp4, 2},
      {"v_mov_b32 v4, 0", "v_readfirstlane_b32 s12, v4", 1},
      {"v_mov_b32 v4, 0", "v_permlane16_swap_b32 v4, v5", 2},
      {"v_mov_b32 v4, 0", "v_mov_b32_dpp v5, v4 row_shr:1", 2},
      {"v_readfirstlane_b32 s12, v0", "buffer_load_dword v2, off, s[8:11], s12", 5},
      {"v_readfirstlane_b32 s12, v0", "v_readlane_b32 s13, v0, s12", 4},
      {"v_cmp_eq_u32 vcc, 0, v0", "v_cndmask_b32 v2, v0, v1, vcc", 2},
      {"v_cmp_eq_u32 vcc, 0, v0", "v_div_fmas_f32 v2, v0, v1, v1", 4},
      {"v_exp_f32 v20, v0", use, 1},
      {"v_mov_b32_sdwa v20, v0 dst_sel:WORD_1", use, 1},
      {"v_dot2_f32_f16 v20, v0, v0, 0", use, 3},
      {"s_mov_b32 m0, s14", "global_load_lds_dword v1, s[4:5]", 1},
      {"s_mov_b32 m0, s14", "buffer_load_dword v1, s[8:11], 0 offen lds", 1},
      {"s_mov_b32 s10, 0\nbuffer_store_dwordx4 v[4:7], v1, s[8:11], 0 offen", "v_mov_b32 v7, 0", 2},
      {"s_mov_b32 s10, 0\nbuffer_store_dwordx4 v[4:7], v1, s[8:11], s10 offen", "v_mov_b32 v7, 0", 1},
  };
  for (const auto& [first, second, wait_states, chip] : hazards) {
    const auto nops = [](int count) { return "\n.rept " + std::to_string(count) + "\ns_nop 0\n.endr\n"; };
    const std::string body =
        kPrologue + ("v_readfirstlane_b32 s14, v1\n" + first) + nops(wait_states) + second;
    EXPECT_THAT(report_on(body, nops(wait_states), nops(wait_states - 1), chip),
                HasSubstr("needs " + std::to_string(wait_states) + ";"))
        << body;
  }
}

TEST_F(Checks, WhatIsNotModelledIsRefused) {
  EXPECT_THAT(error_of([] { run("v_cubeid_f32 v1, v0, v0, v0"); }),
              HasSubstr("the instruction v_cubeid_f32"));
  EXPECT_THAT(error_of([] { run("v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[0:1], 0 blgp:1"); }),
              HasSubstr("the modifier blgp"));
  EXPECT_THAT(error_of([] { run(".long 0xffffffff"); }), HasSubstr("no instruction"));
}

TEST_F(Checks, AReportStartsWithTheAuthorsLine) {
  const amdgpu::CodeObject object(amdgpu::compile(R"(
      define amdgpu_kernel void @k(ptr addrspace(1) %out) !dbg !3 {
        %group = call i32 @llvm.amdgcn.workgroup.id.y()
        %place = getelementptr i32, ptr addrspace(1) %out, i32 %group
        store i32 7, ptr addrspace(1) %place, !dbg !DILocation(line: 42, scope: !3)
        ret void
      }
      !llvm.dbg.cu = !{!1}
      !llvm.module.flags = !{!0}
      !0 = !{i32 2, !"Debug Info Version", i32 3}
      !1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
      !2 = !DIFile(filename: "mine.cpp", directory: "")
      !3 = distinct !DISubprogram(name: "k", file: !2, type: !DISubroutineType(types: !{}), unit: !1))",
                                                  "gfx942")
                                      .code_object);
  Array out(i32, {3});
  sim::amd::Launch launch = LaunchBuilder(1, 1, 4).out(out).launch;
  launch.workgroups = {0, 2};
  sim::amd::emulate(object, launch);
  EXPECT_THAT(out.to_doubles(), testing::ElementsAre(7, 0, 7));
  launch.workgroups.clear();
  EXPECT_THAT(error_of([&] { sim::amd::emulate(object, launch); }, Error::Kind::fault),
              testing::StartsWith("mine.cpp:42: in wave 0 of workgroup 3"));
}

}  // namespace
}  // namespace swell::test
