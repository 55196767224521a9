#include "runtime/steady_loop.h"

#include <gmock/gmock.h>

#include "backend/llvm/toolchain.h"

namespace swell::runtime {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::StartsWith;

std::vector<std::string> loop_of(const std::string& body) {
  return steady_loop(amdgpu::CodeObject(amdgpu::assemble(R"(
.macro product
  v_mfma_f32_16x16x32_bf16 v[0:3], v[4:7], v[8:11], v[0:3]
.endm
.text
.globl kernel
.p2align 8
.type kernel,@function
kernel:
)" + body + R"(
.Lend:
.size kernel, .Lend - kernel
.rodata
.p2align 6
.amdhsa_kernel kernel
  .amdhsa_next_free_vgpr 16
  .amdhsa_next_free_sgpr 8
  .amdhsa_accum_offset 16
.end_amdhsa_kernel
)",
                                                         "gfx950")));
}

class SteadyLoop : public testing::Test {
  void SetUp() override {
    if (!amdgpu::has_toolchain()) GTEST_SKIP() << "built without LLVM";
  }
};

TEST_F(SteadyLoop, IsTheInnermostWithTheMostProducts) {
  EXPECT_THAT(loop_of(R"(
.Louter:  product
          product
.Llong:   s_nop 0
          s_nop 0
          s_nop 0
          s_cbranch_scc1 .Llong
.Lsteady: product
          s_cbranch_scc0 .Lsteady
          s_cbranch_vccz .Louter
          s_endpgm)"),
              ElementsAre(StartsWith("v_mfma"), StartsWith("s_cbranch_scc0")));
}

TEST_F(SteadyLoop, FollowsRotatedAndOutOfLineBlocks) {
  EXPECT_THAT(loop_of(R"(
          s_branch .Lhead
.Llatch:  s_nop 1
.Lhead:   s_cbranch_vccz .Lrare
.Lback:   product
          s_cbranch_scc0 .Llatch
          s_endpgm
.Lrare:   s_nop 2
          s_branch .Lback)"),
              ElementsAre(StartsWith("s_cbranch_vccz"), StartsWith("v_mfma"), StartsWith("s_cbranch_scc0"),
                          "s_nop 2", StartsWith("s_branch"), "s_nop 1"));
}

TEST_F(SteadyLoop, ABranchBackwardsAloneIsNoLoop) {
  EXPECT_THAT(loop_of("s_cbranch_scc0 .Lrare\n.Lback: product\ns_endpgm\n.Lrare: s_branch .Lback"),
              testing::IsEmpty());
}

TEST_F(SteadyLoop, IsCountedByKindAndByWidth) {
  const Explanation::SteadyLoop counts = count_instructions(loop_of(R"(
.Lhead: buffer_load_dwordx4 v12, s[0:3], 0 offen lds
        buffer_load_ubyte v13, v12, s[0:3], 0 offen
        ds_read2_b64 v[4:7], v12 offset1:1
        ds_read_b64_tr_b16 v[8:9], v12
        s_waitcnt lgkmcnt(0)
        product
        product
        v_add_u32 v12, 16, v12
        s_cbranch_scc0 .Lhead
        s_endpgm)"));
  std::map<std::string, int> kinds;
  for (const Explanation::Count& kind : counts.kinds) kinds[kind.operation] = kind.count;
  EXPECT_EQ(kinds,
            (std::map<std::string, int>{
                {"global", 2}, {"lds read", 2}, {"matrix", 2}, {"scalar", 1}, {"vector", 1}, {"wait", 1}}));
  EXPECT_EQ(counts.others_per_matrix, 3.5);
  EXPECT_THAT(
      std::vector(counts.instructions.begin(), counts.instructions.begin() + 4),
      ElementsAre(FieldsAre("buffer_load_dwordx4 lds", "global", 16, 1),
                  FieldsAre("buffer_load_ubyte", "global", 1, 1), FieldsAre("ds_read2_b64", "shared", 16, 1),
                  FieldsAre("ds_read_b64_tr_b16", "shared", 8, 1)));
}

}  // namespace
}  // namespace swell::runtime
