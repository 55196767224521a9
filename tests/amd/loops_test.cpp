// The steady loop of gemm, counted in the linked code object.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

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
  explicit Loop(CompiledKernel kernel)
      : kernel_(std::move(kernel)),
        instructions_(runtime::steady_loop(amdgpu::CodeObject(kernel_.binary()))),
        steps_(instructions_.empty() ? 1 : kernel_.explain().steady_loop->steps) {}

  /// The instructions in a step that start with `start` and hold `part`.
  double count(std::string_view start, std::string_view part = "") const {
    const auto all = std::ranges::count_if(instructions_, [&](const std::string& text) {
      return text.starts_with(start) && text.find(part) != std::string::npos;
    });
    return static_cast<double>(all) / steps_;
  }
  double copies(const std::string& width) const { return count("buffer_load_" + width + " ", " lds"); }
  double loads(const std::string& width) const { return count("buffer_load_" + width + " ") - copies(width); }

  /// The global accesses whose vector offset the loop itself writes.
  std::int64_t computed_addresses() const {
    return std::ranges::count_if(instructions_, [&](const std::string& text) {
      if (!text.starts_with("buffer_load")) return false;
      const std::size_t end = text.find(", s["), begin = text.rfind(' ', end);
      return count("v_", text.substr(begin, end - begin) + ",") >
             count("v_", "," + text.substr(begin, end - begin) + ",");
    });
  }

  /// The most instructions between two products, the loop's end apart.
  int longest_gap() const {
    int longest = 0, gap = std::numeric_limits<int>::min();
    for (const std::string& text : instructions_) {
      ++gap;
      if (text.starts_with("v_mfma")) longest = std::max(longest, std::exchange(gap, 0) - 1);
    }
    return longest;
  }

  double size() const { return count(""); }
  double others_per_product() const { return size() / count("v_mfma") - 1; }
  double vector_instructions() const { return count("v_") - count("v_mfma"); }
  Explanation explain() const { return kernel_.explain(); }

 private:
  CompiledKernel kernel_;
  Texts instructions_;
  int steps_;
};

Loop loop_from(const std::string& backend, const Texts& assignments, std::int64_t size = 1024,
               std::int64_t k = 8192, const std::string& target = "gfx950") {
  GemmSettings settings = parse_gemm_settings(assignments);
  settings.backend = backend;
  return Loop(compile_gemm(target, settings, {{Dim("M"), size}, {Dim("N"), size}, {Dim("K"), k}}));
}

Texts fp8(const std::string& layout) { return {"a=e4m3", "b=e4m3", "scales=row", "b_layout=" + layout}; }

class Loops : public AmdTest, public testing::WithParamInterface<std::string> {
 protected:
  static Loop loop_of(const Texts& settings, std::int64_t size = 1024, std::int64_t k = 8192,
                      const std::string& target = "gfx950") {
    return loop_from(GetParam(), settings, size, k, target);
  }
};
INSTANTIATE_TEST_SUITE_P(, Loops, testing::Values("llvm", "direct"),
                         [](const auto& each) { return each.param; });

TEST_P(Loops, OfRunTimeSizesHaveTheWideLoadsOfKnownOnes) {
  const Texts settings = mxfp4({"tile=128x128x256", "waves=2x2"});
  for (const Loop& loop : {loop_of(settings), loop_of(dynamic(settings))}) {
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

TEST_P(Loops, ReadBytesWhenCoalescingIsOff) {
  const Loop loop = loop_of(mxfp4({"tile=32x32x256", "coalesce=off"}));
  EXPECT_EQ(loop.loads("dwordx4"), 0);
  EXPECT_GT(loop.count("buffer_load_ubyte"), 0);
}

TEST_P(Loops, AdvanceTheirAddressesInScalarRegisters) {
  const Texts settings = mxfp4({"tile=128x256x256", "waves=1x4"});
  for (const Loop& loop : {loop_of(settings), loop_of(dynamic(settings))}) {
    EXPECT_EQ(loop.loads("dwordx4"), 8);
    EXPECT_EQ(loop.loads("dword"), 2);
    EXPECT_EQ(loop.computed_addresses(), 0);
    EXPECT_EQ(loop.count("buffer_load", "], 0 offen"), 0);
    // One running offset for each of the strides 128, 256 and 2048, and nothing to limit them.
    const int steps = loop.explain().steady_loop->steps;
    for (const std::string& stride :
         {fmt::format(", {:#x}", 128 * steps), fmt::format(", {:#x}", 256 * steps),
          fmt::format(", {:#x}", 2048 * steps)})
      EXPECT_GE(loop.count("s_add", stride), 1.0 / steps) << stride;
    EXPECT_EQ(loop.count("s_min"), 0);
    EXPECT_THAT(to_string(loop.explain()), HasSubstr("b advances 2048 bytes a step"));
    EXPECT_THAT(to_string(loop.explain()), HasSubstr("b_scale advances 256 bytes a step"));
  }
  EXPECT_GT(loop_of(with(settings, {"linearize=off"})).computed_addresses(), 0);
}

TEST_P(Loops, OfTheFourWaveScheduleHaveTheirCountsInEveryLayout) {
  const Loop plain = loop_of(fp8("row_major"), 8192);
  for (const Loop& loop : {plain, loop_of(fp8("k_major"), 8192), loop_of(fp8("shuffled"), 8192),
                           loop_of(dynamic(fp8("shuffled")), 8192)}) {
    EXPECT_EQ(loop.count("v_mfma_f32_16x16x128_f8f6f4 a["), 64);
    EXPECT_EQ(loop.copies("dwordx4"), 16);
    EXPECT_EQ(loop.count("ds_read_b128"), 32);
    EXPECT_EQ(loop.count("s_barrier"), 2);
    EXPECT_EQ(loop.count("s_waitcnt", "vmcnt(16)"), 2);
    EXPECT_EQ(loop.count("ds_write") + loop.count("s_waitcnt", "vmcnt(0)") + loop.count("v_accvgpr"), 0);
    EXPECT_EQ(loop.explain().shared_bytes, 8 * 16384);
    EXPECT_THAT(to_string(loop.explain()), HasSubstr("shared reads have no bank conflicts"));
  }
  // A row-major b shares a's running offset, and any other needs one of its own. Only the direct back end
  // makes up for that, with copies that share M0.
  for (const std::string layout : {"k_major", "shuffled"})
    EXPECT_LE(loop_of(fp8(layout), 8192).size(), plain.size() + (GetParam() == "llvm" ? 2 : 0)) << layout;
}

TEST_P(Loops, SpillNothingAtTheLargestTiles) {
  for (const std::string tile : {"256x224x256", "256x256x256"})
    EXPECT_EQ(loop_of(dynamic(mxfp4({"tile=" + tile})), 8192).explain().spill_bytes, 0) << tile;
  EXPECT_EQ(loop_of({"a=bf16", "b=bf16"}, 8192).explain().spill_bytes, 0);
  // LLVM would spill while it adds the parts, and is refused.
  if (GetParam() == "llvm") return;
  EXPECT_EQ(loop_of(dynamic(mxfp4({"tile=256x256x256", "reduce=stream"})), 8192).explain().spill_bytes, 0);
}

TEST_P(Loops, UseTheInstructionThatIsAskedForOrThatTheChipHas) {
  EXPECT_EQ(loop_of(mxfp4({"tile=64x64x256", "instruction=32x32"})).count("v_mfma_scale_f32_32x32x64_f8f6f4"),
            4);
  EXPECT_GT(loop_of({"a=e4m3fnuz", "b=e4m3fnuz"}, 64, 1024, "gfx942").count("v_mfma_f32_16x16x32_fp8_fp8"),
            0);
  EXPECT_GT(loop_of(mxfp4({}), 64, 1024, "gfx942").count("v_mfma_f32_16x16x16_bf16"), 0);
  EXPECT_EQ(loop_of(mxfp4({"tile=128x128x256", "waves=2x4"})).count("s_setprio"), 2);
}

TEST_P(Loops, ReadSharedMemoryWithoutConflictsOnBothChips) {
  for (const auto& [target, fp8] :
       {std::pair<std::string, std::string>("gfx950", "e4m3"), {"gfx942", "e4m3fnuz"}}) {
    for (const Loop& loop :
         {loop_of({}, 4096, 4096, target), loop_of({"a=" + fp8, "b=" + fp8}, 4096, 4096, target)}) {
      EXPECT_THAT(to_string(loop.explain()), HasSubstr("shared reads have no bank conflicts")) << target;
    }
  }
}

TEST_P(Loops, OfDefaultSchedulesSpillNothingForHugeRaggedOrUnalignedTensors) {
  for (const std::string target : {"gfx950", "gfx942"}) {
    EXPECT_EQ(loop_of({}, 65536, 8192, target).explain().spill_bytes, 0);
    EXPECT_EQ(loop_of(mxfp4({}), 8200, 2880, target).explain().spill_bytes, 0);
    EXPECT_EQ(
        loop_of({"a=e4m3", "b=e4m3", "dynamic=K", "assume=none"}, 8192, 8192, target).explain().spill_bytes,
        0);
    // Only the addresses are looked at.
    const Array memory(bf16, {2});
    const ArrayView aligned{memory.view().data, bf16, {8192, 8192}},
        skewed{static_cast<std::uint16_t*>(aligned.data) + 1, bf16, aligned.shape};
    EXPECT_EQ(Gemm(Device::open("sim:" + target)).variant(skewed, aligned, aligned).explain().spill_bytes, 0);
  }
}

TEST_P(Loops, ThatDoNotFitAreRefusedWithTheNumbers) {
  EXPECT_THAT(error_of([] { loop_of({"tile=128x128x64", "stages=4"}, 4096, 4096, "gfx942"); }),
              HasSubstr("2 would fit"));
  EXPECT_THAT(error_of([] { loop_of({"tile=256x256x128"}, 4096, 4096, "gfx942"); }),
              testing::AllOf(HasSubstr("65536"), HasSubstr("smaller tiles")));
  EXPECT_THAT(error_of([] { loop_of({"tile=512x256x32", "stages=2"}); }), HasSubstr("registers"));
}

using DirectLoops = AmdTest;

TEST_F(DirectLoops, OfMxfp4AreShorterThanTheHandWrittenOnes) {
  for (const auto& [tile, waves, most] : {std::tuple("tile=256x256x256", "waves=2x2", 0.70),
                                          {"tile=128x256x256", "waves=1x4", 0.95},
                                          {"tile=128x128x256", "waves=2x2", 1.6}}) {
    const Loop loop = loop_from("direct", dynamic(mxfp4({tile, waves})), 8192);
    EXPECT_LE(loop.others_per_product(), most) << tile;
    EXPECT_EQ(loop.vector_instructions(), 0) << tile;
  }
  EXPECT_LE(loop_from("direct", dynamic(mxfp4({"tile=256x256x256"})), 8192).longest_gap(), 4);
}

TEST_F(DirectLoops, OfTheFourWaveScheduleHaveNoNopsAndAreLongestForARowMajorB) {
  for (const auto& [size, k] : {std::pair(8192, 8192), {5120, 8320}}) {
    const Loop plain = loop_from("direct", fp8("row_major"), size, k);
    for (const Loop& loop : {plain, loop_from("direct", fp8("k_major"), size, k),
                             loop_from("direct", fp8("shuffled"), size, k)}) {
      EXPECT_EQ(loop.count("s_nop") + loop.vector_instructions(), 0);
      EXPECT_LE(loop.size(), plain.size());
    }
  }
}

TEST_F(DirectLoops, AreTheDefaultExactlyWhereTheyAreNoLonger) {
  int taken = 0, left = 0;
  for (const std::string target : {"gfx950", "gfx942"}) {
    std::vector<Texts> cases = {{"tile=64x64x64"}, {"b=mxfp4"}};
    for (const std::string name : {"simple", "double_buffer", "ping_pong", "asymmetric", "four_wave"})
      cases.push_back(target == "gfx950" ? mxfp4({"tile=128x128x256", "schedule=" + name})
                                         : Texts{"tile=64x128x64", "schedule=" + name});
    for (const Texts& settings : cases) {
      const double direct = loop_from("direct", settings, 1024, 8192, target).size(),
                   llvm = loop_from("llvm", settings, 1024, 8192, target).size();
      EXPECT_EQ(loop_from("", settings, 1024, 8192, target).size(), std::min(direct, llvm))
          << target << " " << settings.back();
      ++(direct <= llvm ? taken : left);
    }
  }
  EXPECT_GT(taken, 0);
  EXPECT_GT(left, 0);
}

}  // namespace
}  // namespace swell::test
