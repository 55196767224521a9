// The steady loop of gemm, counted in the linked code object.
#include <algorithm>

#include "common/errors.h"
#include "fixture.h"
#include "runtime/steady_loop.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

using testing::HasSubstr;
using Texts = std::vector<std::string>;

Texts with(Texts settings, const Texts& more) {
  settings.insert(settings.end(), more.begin(), more.end());
  return settings;
}

Texts mxfp4(const Texts& more) {
  return with({"a=mxfp4", "b=mxfp4", "b_layout=shuffled", "scale_layout=shuffled"}, more);
}
Texts dynamic(const Texts& settings) { return with(settings, {"dynamic=M,N,K", "assume=M%32,N%32,K%256"}); }

class Loop {
 public:
  explicit Loop(const Texts& settings, std::int64_t size = 1024, std::int64_t k = 8192,
                const std::string& target = "gfx950")
      : kernel_(compile_gemm(target, parse_gemm_settings(settings),
                             {{Dim("M"), size}, {Dim("N"), size}, {Dim("K"), k}})),
        instructions_(runtime::steady_loop(amdgpu::CodeObject(kernel_.binary()))) {}

  /// The instructions that start with `start` and hold `part`.
  std::int64_t count(std::string_view start, std::string_view part = "") const {
    return std::ranges::count_if(instructions_, [&](const std::string& text) {
      return text.starts_with(start) && text.find(part) != std::string::npos;
    });
  }
  std::int64_t copies(const std::string& width) const { return count("buffer_load_" + width + " ", " lds"); }
  std::int64_t loads(const std::string& width) const {
    return count("buffer_load_" + width + " ") - copies(width);
  }

  /// The global accesses whose vector offset the loop itself writes.
  std::int64_t computed_addresses() const {
    return std::ranges::count_if(instructions_, [&](const std::string& text) {
      if (!text.starts_with("buffer_load")) return false;
      const std::size_t end = text.find(", s["), begin = text.rfind(' ', end);
      return count("v_", text.substr(begin, end - begin) + ",") >
             count("v_", "," + text.substr(begin, end - begin) + ",");
    });
  }

  std::size_t size() const { return instructions_.size(); }
  Explanation explain() const { return kernel_.explain(); }

 private:
  CompiledKernel kernel_;
  Texts instructions_;
};

using Loops = AmdTest;

TEST_F(Loops, OfRunTimeSizesHaveTheWideLoadsOfKnownOnes) {
  const Texts settings = mxfp4({"tile=128x128x256", "waves=2x2"});
  for (const Loop& loop : {Loop(settings), Loop(dynamic(settings))}) {
    EXPECT_EQ(loop.count("v_mfma_scale_f32_16x16x128_f8f6f4"), 32);
    EXPECT_EQ(loop.loads("dwordx4"), 8);
    EXPECT_EQ(loop.loads("dword"), 2);
    EXPECT_EQ(loop.copies("dwordx4"), 4);
    EXPECT_EQ(loop.copies("dword"), 1);
    EXPECT_EQ(loop.count("buffer_") + loop.count("global_"), 15);
    for (const char* glue : {"ds_read_u8", "ds_read_u16", "v_perm", "v_lshrrev", "v_bfe", "v_and"})
      EXPECT_EQ(loop.count(glue), 0) << glue;
    EXPECT_GT(loop.count("v_mfma", "op_sel:[1,1,0]"), 0);
  }
}

TEST_F(Loops, ReadBytesWhenCoalescingIsOff) {
  const Loop loop(mxfp4({"tile=32x32x256", "coalesce=off"}));
  EXPECT_EQ(loop.loads("dwordx4"), 0);
  EXPECT_GT(loop.count("buffer_load_ubyte"), 0);
}

TEST_F(Loops, AdvanceTheirAddressesInScalarRegisters) {
  const Texts settings = mxfp4({"tile=128x256x256", "waves=1x4"});
  for (const Loop& loop : {Loop(settings), Loop(dynamic(settings))}) {
    EXPECT_EQ(loop.loads("dwordx4"), 8);
    EXPECT_EQ(loop.loads("dword"), 2);
    EXPECT_EQ(loop.computed_addresses(), 0);
    EXPECT_EQ(loop.count("buffer_load", "], 0 offen"), 0);
    // One running offset for each of the strides 128, 256 and 2048, and nothing to limit them.
    for (const char* stride : {", 0x80", ", 0x100", ", 0x800"})
      EXPECT_GE(loop.count("s_add", stride), 1) << stride;
    EXPECT_EQ(loop.count("s_min"), 0);
    EXPECT_THAT(to_string(loop.explain()), HasSubstr("b advances 2048 bytes a step"));
    EXPECT_THAT(to_string(loop.explain()), HasSubstr("b_scale advances 256 bytes a step"));
  }
  EXPECT_GT(Loop(with(settings, {"linearize=off"})).computed_addresses(), 0);
}

TEST_F(Loops, OfTheFourWaveScheduleHaveTheirCountsInEveryLayout) {
  const auto fp8 = [](const std::string& layout) {
    return Texts{"a=e4m3", "b=e4m3", "scales=row", "b_layout=" + layout};
  };
  const Loop plain(fp8("row_major"), 8192);
  for (const Loop& loop : {plain, Loop(fp8("k_major"), 8192), Loop(fp8("shuffled"), 8192),
                           Loop(dynamic(fp8("shuffled")), 8192)}) {
    EXPECT_EQ(loop.count("v_mfma_f32_16x16x128_f8f6f4 a["), 64);
    EXPECT_EQ(loop.copies("dwordx4"), 16);
    EXPECT_EQ(loop.count("ds_read_b128"), 32);
    EXPECT_EQ(loop.count("s_barrier"), 2);
    EXPECT_EQ(loop.count("s_waitcnt", "vmcnt(16)"), 2);
    EXPECT_EQ(loop.count("ds_write") + loop.count("s_waitcnt", "vmcnt(0)") + loop.count("v_accvgpr"), 0);
    EXPECT_EQ(loop.explain().shared_bytes, 8 * 16384);
    EXPECT_THAT(to_string(loop.explain()), HasSubstr("shared reads have no bank conflicts"));
  }
  // A row-major b shares a's running offset. One with a stride of its own costs a scalar add and a minimum.
  for (const std::string layout : {"k_major", "shuffled"})
    EXPECT_LE(Loop(fp8(layout), 8192).size(), plain.size() + 2) << layout;
}

TEST_F(Loops, SpillNothingAtTheLargestTiles) {
  for (const std::string tile : {"256x224x256", "256x256x256"})
    EXPECT_EQ(Loop(dynamic(mxfp4({"tile=" + tile})), 8192).explain().spill_bytes, 0) << tile;
  EXPECT_EQ(Loop({"a=bf16", "b=bf16"}, 8192).explain().spill_bytes, 0);
}

TEST_F(Loops, UseTheInstructionThatIsAskedForOrThatTheChipHas) {
  EXPECT_EQ(Loop(mxfp4({"tile=64x64x256", "instruction=32x32"})).count("v_mfma_scale_f32_32x32x64_f8f6f4"),
            4);
  EXPECT_GT(Loop({"a=e4m3fnuz", "b=e4m3fnuz"}, 64, 1024, "gfx942").count("v_mfma_f32_16x16x32_fp8_fp8"), 0);
  EXPECT_GT(Loop(mxfp4({}), 64, 1024, "gfx942").count("v_mfma_f32_16x16x16_bf16"), 0);
  EXPECT_EQ(Loop(mxfp4({"tile=128x128x256", "waves=2x4"})).count("s_setprio"), 2);
}

TEST_F(Loops, ReadSharedMemoryWithoutConflictsOnBothChips) {
  for (const auto& [target, fp8] :
       {std::pair<std::string, std::string>("gfx950", "e4m3"), {"gfx942", "e4m3fnuz"}}) {
    for (const Loop& loop :
         {Loop({}, 4096, 4096, target), Loop({"a=" + fp8, "b=" + fp8}, 4096, 4096, target)}) {
      EXPECT_THAT(to_string(loop.explain()), HasSubstr("shared reads have no bank conflicts")) << target;
    }
  }
}

TEST_F(Loops, OfDefaultSchedulesSpillNothingForHugeRaggedOrUnalignedTensors) {
  for (const std::string target : {"gfx950", "gfx942"}) {
    EXPECT_EQ(Loop({}, 65536, 8192, target).explain().spill_bytes, 0);
    EXPECT_EQ(Loop(mxfp4({}), 8200, 2880, target).explain().spill_bytes, 0);
    EXPECT_EQ(
        Loop({"a=e4m3", "b=e4m3", "dynamic=K", "assume=none"}, 8192, 8192, target).explain().spill_bytes, 0);
    // Only the addresses are looked at.
    const Array memory(bf16, {2});
    const ArrayView aligned{memory.view().data, bf16, {8192, 8192}},
        skewed{static_cast<std::uint16_t*>(aligned.data) + 1, bf16, aligned.shape};
    EXPECT_EQ(Gemm(Device::open("sim:" + target)).variant(skewed, aligned, aligned).explain().spill_bytes, 0);
  }
}

TEST_F(Loops, ThatDoNotFitAreRefusedWithTheNumbers) {
  EXPECT_THAT(error_of([] { Loop({"tile=128x128x64", "stages=4"}, 4096, 4096, "gfx942"); }),
              HasSubstr("2 would fit"));
  EXPECT_THAT(error_of([] { Loop({"tile=256x256x128"}, 4096, 4096, "gfx942"); }),
              testing::AllOf(HasSubstr("65536"), HasSubstr("smaller tiles")));
  EXPECT_THAT(error_of([] { Loop({"tile=512x256x32", "stages=2"}); }), HasSubstr("registers"));
}

}  // namespace
}  // namespace swell::test
