// gemm's named schedules on gfx950, with and without split-K.
#include <algorithm>
#include <cstdlib>

#include "backend/pipeline.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "fixture.h"
#include "gemm_kernel.h"
#include "gemm_schedule.h"
#include "lang/kernel.h"
#include "runtime/amd_code.h"
#include "runtime/executor.h"
#include "runtime/steady_loop.h"

namespace swell::test {
namespace {

using testing::HasSubstr;
using Texts = std::vector<std::string>;

class Named : public AmdTest, public testing::WithParamInterface<std::string> {
 protected:
  static GemmSettings settings(Texts texts) {
    texts.insert(texts.end(), {"a=mxfp4", "b=mxfp4", "schedule=" + GetParam()});
    return parse_gemm_settings(texts);
  }

  static CompiledKernel compiled(const Texts& texts, const std::string& target = "gfx950") {
    return compile_gemm(target, settings(texts), {{M, 512}, {N, 512}, {K, 8192}});
  }

  static std::string steady_loop(const CompiledKernel& kernel) {
    std::string text;
    for (const std::string& line : runtime::steady_loop(amdgpu::CodeObject(kernel.binary())))
      text += line + "\n";
    return text;
  }

  /// Every case with parts of one or two steps, under every layout. The back ends take turns, and
  /// another starts for atomic sums, unless SWELL_BACKEND names one for all.
  static void expect_exact_when_split(const std::string& reduce) {
    int turn = reduce == "reduce=atomic" ? 1 : 0;
    for (const auto& [side, k, parts, depth] : {std::array{256, 256, 2, 128},
                                                {256, 512, 4, 128},
                                                {256, 1024, 4, 128},
                                                {512, 1024, 4, 128},
                                                {256, 512, 2, 256},
                                                {512, 2048, 2, 256},
                                                {512, 2048, 4, 256}}) {
      const PackedMatrix a = random_mxfp4(side, k, 1, 126, 128), b = random_mxfp4(side, k, 2, 125, 127);
      const Array expected(f32, {side, side});
      Gemm(Device::open("cpu")).run(a, b, expected);
      for (const auto& [data, scales] : {std::pair("b_layout=row_major", "scale_layout=row_major"),
                                         {"b_layout=row_major", "scale_layout=shuffled"},
                                         {"b_layout=shuffled", "scale_layout=shuffled"}}) {
        GemmSettings chosen =
            settings({reduce, data, scales, "split_k=" + std::to_string(parts),
                      "tile=128x128x" + std::to_string(depth), "dynamic=M,N,K", "assume=M%128,N%128,K%256"});
        if (std::getenv("SWELL_BACKEND") == nullptr) chosen.backend = ++turn % 2 == 0 ? "direct" : "llvm";
        const Array c = poisoned(f32, {side, side});
        Gemm(Device::open("sim:gfx950"), chosen)
            .run(pack_gemm_a(a, "gfx950", chosen), pack_gemm_b(b, "gfx950", chosen), c);
        EXPECT_TRUE(c == expected) << side << " x " << k << " in " << parts << ", " << data << ", " << scales
                                   << ", " << chosen.backend;
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Named,
                         testing::Values("simple", "double_buffer", "ping_pong", "asymmetric", "four_wave"),
                         [](const auto& each) { return each.param; });

TEST_P(Named, IsExactWhenSplitInOrder) { expect_exact_when_split("reduce=ordered"); }
TEST_P(Named, IsExactWhenSplitAtomically) { expect_exact_when_split("reduce=atomic"); }
TEST_P(Named, IsExactWhenStreamed) { expect_exact_when_split("reduce=stream"); }

TEST_P(Named, IsExactWhenTheLastRoundIsSplit) { expect_exact_when_split("reduce=fill"); }

TEST_P(Named, KeepsScalesAWordWideAndNeedsNoMaskWhenSplit) {
  for (const std::string tile : {"tile=128x128x128", "tile=128x128x256"}) {
    const std::string loop = steady_loop(compiled({tile, "split_k=4"}));
    for (const char* narrow : {"_ubyte", "_ushort", "ds_read_u8", "ds_read_u16", "v_cmp", "v_cndmask"})
      EXPECT_EQ(occurrences(loop, narrow), 0) << tile << ", " << narrow;
  }
}

TEST_P(Named, AddsRealPairsAtomically) {
  const auto assembly = [](const std::string& type) {
    return compiled({"tile=128x128x256", "split_k=4", "reduce=atomic", type}).text(Form::assembly);
  };
  const int per_lane = 128 * 128 / (GetParam() == "ping_pong" ? 512 : 256);
  const std::string narrow = assembly("c=bf16");
  EXPECT_EQ(occurrences(narrow, "v_cvt_pk_bf16_f32"), per_lane / 2);
  EXPECT_EQ(occurrences(narrow, "buffer_atomic_pk_add_bf16"), per_lane / 2);
  EXPECT_EQ(occurrences(assembly("c=f32"), "buffer_atomic_add_f32"), per_lane);
  EXPECT_THAT(compiled({"split_k=4", "reduce=atomic"}, "gfx942").text(Form::assembly),
              HasSubstr("global_atomic_pk_add_bf16"));
}

TEST_P(Named, HasItsOwnShapeOfLoop) {
  const std::string& name = GetParam();
  const std::string loop = steady_loop(compiled({"tile=128x256x256"}));
  // All but `simple` have two slots, by which the direct back end unrolls them.
  const int steps = name == "simple" ? 1 : 2, barriers = name == "double_buffer" ? 1
                                                         : name == "ping_pong"   ? 4
                                                                                 : 2;
  EXPECT_EQ(occurrences(loop, "v_mfma"), steps * (name == "ping_pong" ? 32 : 64));
  EXPECT_EQ(occurrences(loop, "s_barrier"), steps * barriers);
  EXPECT_EQ(occurrences(loop, "s_setprio"), name == "double_buffer" || name == "ping_pong" ? 4 * steps : 0);
  if (name != "asymmetric" && name != "four_wave") return;
  EXPECT_EQ(occurrences(loop, "vmcnt(0)"), 0);
}

/// A kernel's assembly from the direct back end, whose counts are exact, to be damaged and run.
class Damaged {
 public:
  explicit Damaged(const std::string& name) {
    const kernels::GemmProblem problem{.target = "gfx950",
                                       .a = a_.packing(),
                                       .b = b_.packing(),
                                       .c = f32,
                                       .k_multiple = 256,
                                       .schedule = name,
                                       .tile = {{128, 128, 256}}};
    const Schedule schedule = kernels::gemm_schedule(problem);
    const lang::Directives& directives = lang::directives_of(schedule);
    const target::Target& chip = target::find_target(program_.target = "gfx950");
    const Kernel kernel = kernels::gemm_kernel(problem.a, problem.b, f32);
    const ir::Function tile =
        backend::to_tile_ir(lang::function_of(kernel), directives, {{{"M", 128}, {"N", 128}, {"K", kDepth}}});
    program_.distributed = backend::to_distributed_ir(tile, directives, chip);
    runtime::generate_amd_code(program_, directives, "direct");
  }

  /// Where the first loop holds `piece`.
  std::vector<std::size_t> find(std::string_view piece) const {
    const std::string& text = program_.assembly;
    const std::size_t product = text.find("v_mfma"), end = text.find("s_cbranch", product);
    std::vector<std::size_t> places;
    for (std::size_t at = text.rfind(":\n", product); (at = text.find(piece, at + 1)) < end;)
      places.push_back(at);
    return places;
  }

  int number_at(std::size_t place) const { return std::stoi(program_.assembly.substr(place, 2)); }

  /// Whether the emulator reports a fault once `length` letters at `place` are replaced.
  bool is_reported(std::size_t place, std::size_t length, const std::string& replacement) {
    program_.code_object = std::make_shared<amdgpu::CodeObject>(
        amdgpu::assemble(std::string(program_.assembly).replace(place, length, replacement), "gfx950"));
    try {
      const Array c(f32, {128, 128});
      runtime::make_emulator("gfx950")->launch(
          program_, runtime::bind(program_.thread, {{"a", a_}, {"b", b_}, {"c", c}}), {});
    } catch (const Error& error) {
      return error.kind() == Error::Kind::fault;
    }
    return false;
  }

 private:
  static constexpr std::int64_t kDepth = 2048;
  PackedMatrix a_ = pack_gemm_a(random_mxfp4(128, kDepth, 1, 126, 128), "gfx950"),
               b_ = pack_gemm_b(random_mxfp4(128, kDepth, 2, 126, 128), "gfx950");
  runtime::Program program_;
};

TEST_P(Named, NeedsEachDerivedBarrierAndWait) {
  constexpr std::string_view kBarrier = "s_barrier", kWait = "vmcnt(";
  Damaged kernel(GetParam());
  ASSERT_FALSE(kernel.is_reported(0, 0, ""));
  const std::vector<std::size_t> barriers = kernel.find(kBarrier), waits = kernel.find(kWait);
  // The barriers around the first products of ping_pong's steps are the author's, and only set the pace.
  const std::size_t first = GetParam() == "ping_pong" ? 2 : 0;
  ASSERT_GT(barriers.size(), first);
  ASSERT_GT(waits.size(), 0);
  for (std::size_t i = 0; i < barriers.size(); ++i) {
    if (i % 4 < first) continue;
    EXPECT_TRUE(kernel.is_reported(barriers[i], kBarrier.size(), "s_nop 0")) << "barrier " << i;
  }
  for (const std::size_t wait : waits) {
    const int count = kernel.number_at(wait + kWait.size());
    EXPECT_TRUE(
        kernel.is_reported(wait + kWait.size(), std::to_string(count).size(), std::to_string(count + 1)))
        << "vmcnt(" << count << ")";
  }
}

}  // namespace
}  // namespace swell::test
