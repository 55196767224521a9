#include <gmock/gmock.h>

#include "common/kernels.h"
#include "gated.h"

namespace swell::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Schedule pipelined() {
  return Schedule()
      .tile({{M, 128}, {N, 64}, {K, 64}})
      .waves({{M, 8}})
      .assume(K % 64 == 0)
      .stage({"a", "b"}, {.ahead = 2, .by = Role::producer})
      .cluster(M, 2);
}

std::string text_of(Form form) { return compile(matmul(), pipelined(), {.shape = {{N, 256}}}).text(form); }

TEST(Printers, TileIrShowsTensorsTilesAndBounds) {
  const std::string text = text_of(Form::tile);
  EXPECT_THAT(text, testing::StartsWith("tile kernel matmul\n"));
  EXPECT_THAT(text, HasSubstr("= K / 64\n"));
  EXPECT_THAT(text, ContainsRegex("output c : f32\\[%[0-9]+, 256\\] strides \\[256, 1\\]"));
  EXPECT_THAT(text, ContainsRegex("load a [^\n]* if 0 <= [^\n]* : bf16\\[M=128, K=64\\]\n"));
  EXPECT_THAT(text, ContainsRegex("mma K [^\n]* : f32\\[M=128, N=64\\]\n"));
  EXPECT_THAT(text, Not(HasSubstr("lanes")));
}

TEST(Printers, DistributedIrShowsLayoutsRingsAndWaits) {
  const std::string text = text_of(Form::distributed);
  EXPECT_THAT(text, HasSubstr("ring 0 slots=3 by_producer"));
  EXPECT_THAT(text, ContainsRegex("shared bf16\\[M=128, K=64\\] [^\n]*swizzle 128> \"a\""));
  EXPECT_THAT(text, ContainsRegex("f32\\[M=128, N=64\\] <registers [^\n]*; lanes [^\n]*; waves 8:M\\*16>"));
  EXPECT_THAT(text, HasSubstr("copy_in b box=32x64 multicast"));
  EXPECT_THAT(text, ContainsRegex("wait_copy_in ring=0.*mma K.*wait_products 0.*release ring=0"));
}

TEST(Printers, PtxTakesSignedMaximaAsUnsignedOnes) {
  KernelBuilder kernel("most");
  write(kernel.output("y", i32, {N}), maximum(read(kernel.input("x", i32, {N})), -3));
  const std::string text = compile(kernel.finish(), Schedule().tile({{N, 128}})).text(Form::assembly);
  EXPECT_THAT(text, testing::AllOf(HasSubstr("max.u32"), Not(HasSubstr("max.s32"))));
}

TEST(Printers, ThreadIrShowsVectorsAndNoTiles) {
  const std::string text = text_of(Form::thread);
  EXPECT_EQ(occurrences(text, "= wgmma bf16 n=64 "), 4);
  EXPECT_THAT(text, HasSubstr(": f32x32\n"));
  EXPECT_THAT(text, HasSubstr("tensor_load a bytes=16384 "));
  EXPECT_THAT(text, Not(HasSubstr("M=128")));
}

TEST(Printers, PtxStatesItsLaunchAndUsesTheEngines) {
  // A cluster whose tiles may be ragged or absent has copies of several lengths.
  const std::string text =
      compile(matmul(), pipelined().assume(M % 256 == 0), {.shape = {{N, 256}}}).text(Form::assembly);
  EXPECT_THAT(text,
              ContainsRegex(
                  "\\.target sm_90a.*\\.entry swell_matmul\\(.*\\.reqntid 288\n.*\\.reqnctapercluster 2\n"));
  EXPECT_EQ(occurrences(text, "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16"), 4);
  EXPECT_EQ(occurrences(text, "cp.async.bulk.tensor.2d"), 2);
  EXPECT_EQ(occurrences(text, ".multicast::cluster"), 1);
  EXPECT_THAT(text, Not(HasSubstr("ld.global")));
}

TEST(Printers, PtxTakesAnyKernelName) {
  KernelBuilder kernel("1 größe(x)");
  write(kernel.output("y z", f32, {}), zeros(f32, {}));
  EXPECT_THAT(compile(kernel.finish(), {}).text(Form::assembly),
              ContainsRegex("\\.entry [a-z][A-Za-z0-9_]*\\(\n"));
}

TEST(Printers, TheSameKernelAlwaysGivesTheSameText) {
  const auto build = [] {
    return compile(examples::gated_kernel({Format::mxfp4, DataLayout::sm90_native}),
                   examples::gated_schedule(4096));
  };
  const CompiledKernel one = build(), other = build();
  for (const Form form : {Form::tile, Form::distributed, Form::thread, Form::assembly})
    EXPECT_TRUE(one.text(form) == other.text(form));
}

}  // namespace
}  // namespace swell::test
