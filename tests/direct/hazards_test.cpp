#include <fmt/core.h>

#include <cstdlib>
#include <fstream>

#include "common/paths.h"
#include "listing.h"

namespace swell::test {
namespace {

using testing::ElementsAre;

Lines covered(const Lines& lines, bool is_gfx950 = true) {
  backend::direct::Code code = parse_code(lines);
  cover_hazards(code, is_gfx950);
  return lines_of(code);
}

int wait_states_in(const Lines& lines, bool is_gfx950 = true) {
  int total = 0;
  for (const std::string& nop : starting_with(covered(lines, is_gfx950), "s_nop"))
    total += std::stoi(nop.substr(5)) + 1;
  return total;
}

const std::string kProduct = "v[0:3] = v_mfma_f32_16x16x16_f16 v[8:9], v[10:11], v[0:3]",
                  kUse = "v20 = v_mov_b32 v0";

TEST(Hazards, AreFilledWithLaterInstructionsFirst) {
  EXPECT_THAT(covered({"s[4:5] = v_cmp_lt_u32 v0, v1", "v2 = v_cndmask_b32 v0, v1, s[4:5]",
                       "v3 = v_mov_b32 v2", "v1 = v_mov_b32 7", "v4 = v_mov_b32 v0"}),
              ElementsAre("v_cmp_lt_u32 s[4:5], v0, v1", "v_mov_b32 v4, v0", "s_nop 0",
                          "v_cndmask_b32 v2, v0, v1, s[4:5]", "v_mov_b32 v3, v2", "v_mov_b32 v1, 7"));
}

TEST(Hazards, AreFollowedAlongEveryBranch) {
  EXPECT_EQ(wait_states_in({kProduct, kUse}), 8);
  EXPECT_EQ(wait_states_in({"label 1", kUse, "s_barrier", "s_barrier", kProduct, "s_cbranch_scc1 1"}), 7);
  EXPECT_EQ(wait_states_in({kProduct, "s_cbranch_scc1 1", "s_barrier", "s_barrier", "label 1", kUse}), 7);
  EXPECT_EQ(wait_states_in({"s_cbranch_scc1 1", kProduct, "s_branch 2", "label 1", kUse, "label 2"}), 0);
}

/// LLVM 22 omits this one.
TEST(Hazards, IncludeAWideStoreWithAScalarOffset) {
  EXPECT_GT(wait_states_in({"buffer_store_dwordx4 v[0:3], v9, s[0:3], s4 | offen", "v1 = v_mov_b32 0"}), 0);
}

/// An instruction as we hold it and as LLVM does. In the second, "v0-3" stands for a tuple.
struct Sample {
  std::string ours, theirs;
  bool needs_gfx950 = false;
};

/// Each kind of instruction that is selected, reading and writing v0, s4, VCC or M0 in each of its roles.
std::vector<Sample> samples() {
  std::vector<Sample> all = {
      {"v0 = v_add_u32 v40, v41", "v0 = V_ADD_U32_e32 v40, v41"},
      {"v42 = v_add_u32 s4, v0", "v42 = V_ADD_U32_e32 s4, v0"},
      {"v0 = v_exp_f32 v0", "v0 = V_EXP_F32_e32 v0"},
      {"v0 = v_rcp_iflag_f32 v40", "v0 = V_RCP_IFLAG_F32_e32 v40"},
      {"v0 = v_sqrt_f32 v40", "v0 = V_SQRT_F32_e32 v40"},
      {"v0 = v_log_f32 v40", "v0 = V_LOG_F32_e32 v40"},
      {"v0 = v_cvt_f16_f32 v0", "v0 = V_CVT_F16_F32_e32 v0"},
      {"v0 = v_cvt_pk_bf16_f32 v0, v1", "v0 = V_CVT_PK_BF16_F32_e64 0, v0, 0, v1, 0, 0", true},
      {"v0 = v_cvt_pk_f16_f32 v0, v1", "v0 = V_CVT_PK_F16_F32_e64 0, v0, 0, v1, 0, 0", true},
      {"v0 = v_pk_mul_f16 v0, v1", "v0 = V_PK_MUL_F16 8, v0, 8, v1, 0, 0, 0, 0, 0"},
      {"v0 = v_perm_b32 v0, v1, s4", "v0 = V_PERM_B32_e64 v0, v1, s4"},
      {"v[0:1] = v_lshl_add_u64 v[0:1], 0, s[4:5]", "v0-1 = V_LSHL_ADD_U64_e64 v0-1, 0, s4-5"},
      {"s[4:5] = v_cmp_lt_u32 v0, v41", "s4-5 = V_CMP_LT_U32_e64 v0, v41"},
      {"v42 = v_cndmask_b32 v40, v41, s[4:5]", "v42 = V_CNDMASK_B32_e64 0, v40, 0, v41, s4-5"},
      {"s4 = v_readfirstlane_b32 v0", "s4 = V_READFIRSTLANE_B32 v0"},
      {"s4 = v_readlane_b32 v0, 3", "s4 = V_READLANE_B32 v0, 3"},
      {"v0 = v_writelane_b32 s4, 3, v0", "v0 = V_WRITELANE_B32 s4, 3, v0"},
      {"v42, vcc = v_div_scale_f32 v0, v0, v1", "v42, $vcc = V_DIV_SCALE_F32_e64 0, v0, 0, v0, 0, v1, 0, 0"},
      {"v43 = v_div_fmas_f32 v44, v45, v46, vcc",
       "v43 = V_DIV_FMAS_F32_e64 0, v44, 0, v45, 0, v46, 0, 0, implicit $vcc"},
      {"a0 = v_accvgpr_write_b32 v0", "a0 = V_ACCVGPR_WRITE_B32_e64 v0"},
      {"v0 = v_accvgpr_read_b32 a0", "v0 = V_ACCVGPR_READ_B32_e64 a0"},
      {"s4 = s_mov_b32 s5", "s4 = S_MOV_B32 s5"},
      {"m0 = s_mov_b32 s4", "$m0 = S_MOV_B32 s4"},
      {"exec = s_mov_b64 s[4:5]", "$exec = S_MOV_B64 s4-5"},
      {"s4 = s_load_dword s[0:1], 0", "s4 = S_LOAD_DWORD_IMM s0-1, 0, 0"},
      {"s[0:1] = s_load_dwordx2 s[4:5], 0", "s0-1 = S_LOAD_DWORDX2_IMM s4-5, 0, 0"},
      {"v[0:3] = ds_read_b128 v40", "v0-3 = DS_READ_B128_gfx9 v40, 0, 0"},
      {"ds_write_b128 v40, v[0:3]", "DS_WRITE_B128_gfx9 v40, v0-3, 0, 0"},
      {"v42 = ds_bpermute_b32 v0, v1", "v42 = DS_BPERMUTE_B32 v0, v1, 0"},
      {"v[0:3] = buffer_load_dwordx4 v40, s[8:11], s4",
       "v0-3 = BUFFER_LOAD_DWORDX4_OFFEN v40, s8-11, s4, 0, 0, 0"},
      {"v42 = buffer_load_dword v0, s[4:7], 0", "v42 = BUFFER_LOAD_DWORD_OFFEN v0, s4-7, 0, 0, 0, 0"},
      {"buffer_load_dword v0, s[8:11], s4, m0 | lds",
       "BUFFER_LOAD_DWORD_LDS_OFFEN v0, s8-11, s4, 0, 0, 0, implicit $m0"},
      {"buffer_store_dwordx4 v[0:3], v40, s[4:7], 0",
       "BUFFER_STORE_DWORDX4_OFFEN v0-3, v40, s4-7, 0, 0, 0, 0"},
      {"buffer_store_dwordx4 a[0:3], v40, s[4:7], 0",
       "BUFFER_STORE_DWORDX4_OFFEN a0-3, v40, s4-7, 0, 0, 0, 0"},
      {"buffer_atomic_add_f32 v0, v40, s[4:7], 0", "BUFFER_ATOMIC_ADD_F32_OFFEN v0, v40, s4-7, 0, 0, 0"},
      {"global_store_dwordx4 v40, v[0:3], s[4:5]", "GLOBAL_STORE_DWORDX4_SADDR v40, v0-3, s4-5, 0, 0"},
      {"global_store_dwordx2 v[40:41], v[0:1], off", "GLOBAL_STORE_DWORDX2 v40-41, v0-1, 0, 0"},
      {"v0 = global_atomic_add v[40:41], v1, off | sc0", "v0 = GLOBAL_ATOMIC_ADD_RTN v40-41, v1, 0, 1"},
      {"a[0:3] = v_mfma_f32_16x16x16_f16 v[0:1], v[50:51], a[0:3]",
       "a0-3 = V_MFMA_F32_16X16X16F16_e64 v0-1, v50-51, a0-3, 0, 0, 0"},
      {"v[60:63] = v_mfma_scale_f32_16x16x128_f8f6f4 v[48:51], v[52:55], v[60:63], v0, v1 | cbsz:4 blgp:4",
       "v60-63 = V_MFMA_SCALE_F32_16X16X128_F8F6F4_f4_f4_vgprcd_e64 v48-51, v52-55, v60-63, 4, 4, v0, v1, 0, "
       "0",
       true},
  };
  struct Product {
    const char *ours, *theirs, *fields;
    int words, sums;
    bool needs_gfx950;
    const char* modifiers = "";
  };
  for (const Product& each : std::vector<Product>{
           {"16x16x16_bf16", "16X16X16BF16_1K", "0, 0, 0", 2, 4, false},
           {"16x16x32_fp8_fp8", "16X16X32_FP8_FP8", "0, 0, 0", 2, 4, false},
           {"32x32x8_f16", "32X32X8F16_mac", "0, 0, 0", 2, 16, false},
           {"32x32x16_fp8_fp8", "32X32X16_FP8_FP8_mac", "0, 0, 0", 2, 16, false},
           {"16x16x32_bf16", "16X16X32_BF16", "0, 0, 0", 4, 4, true},
           {"32x32x16_f16", "32X32X16_F16_mac", "0, 0, 0", 4, 16, true},
           {"16x16x128_f8f6f4", "16X16X128_F8F6F4_f8_f8", "0, 0", 8, 4, true},
           {"16x16x128_f8f6f4", "16X16X128_F8F6F4_f4_f4", "4, 4", 4, 4, true, " cbsz:4 blgp:4"},
           {"32x32x64_f8f6f4", "32X32X64_F8F6F4_f8_f8_mac", "0, 0", 8, 16, true},
           {"32x32x64_f8f6f4", "32X32X64_F8F6F4_f4_f4_mac", "4, 4", 4, 16, true, " cbsz:4 blgp:4"}}) {
    // The sum at v0, the sum partly over that one, and the factors at v0.
    for (const auto& [sum, factor] : {std::pair(0, 48), {2, 48}, {64, 0}}) {
      const int last_sum = sum + each.sums - 1, last_factor = factor + each.words - 1;
      all.push_back({fmt::format("v[{1}:{2}] = v_mfma_f32_{0} v[{3}:{4}], v[{3}:{4}], v[{1}:{2}] |{5}",
                                 each.ours, sum, last_sum, factor, last_factor, each.modifiers),
                     fmt::format("v{1}-{2} = V_MFMA_F32_{0}_vgprcd_e64 v{3}-{4}, v{3}-{4}, v{1}-{2}, {5}",
                                 each.theirs, sum, last_sum, factor, last_factor, each.fields),
                     each.needs_gfx950});
    }
  }
  return all;
}

std::string as_mir(const std::string& text) {
  std::string line = "    ";
  std::istringstream words(text);
  for (std::string word; words >> word; line += word.ends_with(',') ? ", " : " ") {
    if (word.size() < 2 || std::islower(word[0]) == 0 || std::isdigit(word[1]) == 0) {
      line += word.substr(0, word.find(','));
      continue;
    }
    const int first = std::stoi(word.substr(1)),
              last = std::stoi(word.substr(word.find('-') == std::string::npos ? 1 : word.find('-') + 1));
    for (int i = first; i <= last; ++i) line += fmt::format("{}{}gpr{}", i == first ? '$' : '_', word[0], i);
  }
  const bool is_scalar = text.find("= S_") != std::string::npos;
  return line + (is_scalar ? "\n" : ", implicit $mode, implicit $exec\n");
}

/// The wait states that LLVM's hazard pass puts inside each pair.
std::vector<int> ask_llvm(const std::string& chip, const std::vector<std::pair<Sample, Sample>>& pairs) {
  const ScratchFolder folder;
  std::ofstream file(folder.file("pairs.mir"));
  file << "---\nname: pairs\nbody: |\n  bb.0:\n";
  for (const auto& [first, second] : pairs)
    file << "    S_SETPRIO 1\n"
         << as_mir(first.theirs) << as_mir(second.theirs) << "    S_SETPRIO 0\n    S_NOP 15\n    S_NOP 15\n";
  file.close();
  const std::string command =
      fmt::format("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={} -run-pass=post-RA-hazard-rec '{}' -o '{}'",
                  chip, folder.file("pairs.mir"), folder.file("out.mir"));
  EXPECT_EQ(std::system(command.c_str()), 0);  // NOLINT(bugprone-command-processor)
  std::vector<int> counts;
  std::ifstream answer(folder.file("out.mir"));
  bool is_inside = false;
  for (std::string word; answer >> word;) {
    int number = 0;
    if (word == "S_SETPRIO" && answer >> is_inside && is_inside) counts.push_back(0);
    if (word == "S_NOP" && is_inside && answer >> number) counts.back() += number + 1;
  }
  return counts;
}

TEST(Hazards, OmitNoWaitStateThatLlvmAsksFor) {
  if (std::system("llc-22 --version > /dev/null 2>&1") != 0)  // NOLINT(bugprone-command-processor)
    GTEST_SKIP() << "This test needs llc-22.";
  for (const std::string chip : {"gfx950", "gfx942"}) {
    std::vector<Sample> all = samples();
    std::erase_if(all, [&](const Sample& each) { return each.needs_gfx950 && chip != "gfx950"; });
    std::vector<std::pair<Sample, Sample>> pairs;
    for (const Sample& first : all) {
      for (const Sample& second : all) pairs.emplace_back(first, second);
    }
    const std::vector<int> theirs = ask_llvm(chip, pairs);
    ASSERT_EQ(theirs.size(), pairs.size());
    int hazards = 0, more = 0;
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      const int ours = wait_states_in({pairs[i].first.ours, pairs[i].second.ours}, chip == "gfx950");
      EXPECT_GE(ours, theirs[i]) << chip << ": " << pairs[i].first.ours << "; " << pairs[i].second.ours;
      hazards += theirs[i] > 0 ? 1 : 0;
      more += ours > theirs[i] ? 1 : 0;
    }
    EXPECT_GT(hazards, 400) << chip;
    EXPECT_LT(10 * more, hazards) << chip;
    RecordProperty(chip, fmt::format("{} pairs, {} with wait states, {} with more than LLVM's", pairs.size(),
                                     hazards, more));
  }
}

}  // namespace
}  // namespace swell::test
