// `list`, `compile` and `explain`.

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>

#include "backend/llvm/toolchain.h"
#include "common/paths.h"
#include "expect_refusal.h"
#include "runtime/ptxas.h"
#include "support/files.h"

namespace swell::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

Words command(const std::string& name, const Words& more) {
  Words words = {name, "gemm", "--target", "sm_90a"};
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

std::string output_of(const Words& arguments) {
  const ProgramResult result = run_swell(arguments);
  EXPECT_EQ(result.status, 0) << result.err;
  return result.out;
}

TEST(List, NamesKernelsThatCompileWithNoShapeAndNoSetting) {
  EXPECT_THAT(output_of({"list"}), HasSubstr("b_layout: native, row_major"));
  const nlohmann::json kernels = nlohmann::json::parse(output_of({"list", "--json"}));
  ASSERT_FALSE(kernels.empty());
  for (const nlohmann::json& kernel : kernels) {
    EXPECT_THAT(output_of({"compile", kernel.at("name"), "--target", "sm_90a"}), HasSubstr(".target sm_90a"));
    if (!amdgpu::has_toolchain() || kernel.at("name") == "gemm") continue;
    for (const char* chip : {"gfx950", "gfx942"})
      EXPECT_THAT(output_of({"compile", kernel.at("name"), "--target", chip}), HasSubstr(chip));
  }
}

TEST(Compile, EmitsEachForm) {
  std::set<std::string> texts;
  for (const char* form : {"tile", "distributed", "thread", "asm", "header"}) {
    const std::string text = output_of(command("compile", {"--shape", "N=256,K=512", "--emit", form}));
    EXPECT_THAT(text, HasSubstr("gemm")) << form;
    texts.insert(text);
  }
  EXPECT_EQ(texts.size(), 5);
}

TEST(Compile, WritesACubinOrSaysThatPtxasIsMissing) {
  const ScratchFolder folder;
  const Words arguments = command("compile", {"--emit", "binary", "-o", folder.file("gemm.cubin")});
  if (runtime::find_ptxas()) {
    EXPECT_EQ(output_of(arguments), "");
    EXPECT_EQ(read_file(folder.file("gemm.cubin")).substr(1, 3), "ELF");
  } else {
    expect_refusal(arguments, "needs ptxas");
    EXPECT_EQ(folder.entry_count(), 0);
  }
}

TEST(Compile, TheHeaderIsCleanC) {
  const char* toolkit = std::getenv("CUDA_HOME");
  if (toolkit == nullptr) GTEST_SKIP() << "needs cuda.h under CUDA_HOME";
  const ScratchFolder folder;
  const std::string header = folder.file("gemm.h");
  const std::string check = fmt::format(
      "cc -std=c99 -Wall -Wextra -Werror -fsyntax-only -x c -isystem '{}/include' '{}'", toolkit, header);
  const auto text_with = [&](const std::string& split, const std::string& reduce) {
    output_of(command("compile", {"--set", "b=mxfp4", "--set", split, "--set", reduce, "--shape",
                                  "N=8192,K=8192", "--emit", "header", "-o", header}));
    EXPECT_EQ(std::system(check.c_str()), 0);  // NOLINT(bugprone-command-processor)
    return read_file(header);
  };
  EXPECT_THAT(text_with("split_k=1", "reduce=ordered"),
              HasSubstr("CUdeviceptr array_c, int64_t size_M, CUstream stream)"));
  EXPECT_THAT(text_with("split_k=2", "reduce=stream"),
              HasSubstr("CUdeviceptr array_partial_sums, CUdeviceptr array_counters, int64_t size_M"));
  EXPECT_THAT(text_with("split_k=2", "reduce=fill"), HasSubstr("swellc_share("));
  EXPECT_THAT(text_with("split_k=2", "reduce=atomic"),
              HasSubstr("cuMemsetD8Async(array_c, 0, (size_t)(16384 * size_M), stream)"));
}

TEST(Compile, RefusesMistakesAndLeavesNoFile) {
  const ScratchFolder folder;
  const std::vector<std::pair<Words, std::string>> mistakes = {
      {{"--shape", "M=16,Q=4"}, "'Q=4' in --shape"},
      {{"--shape", "M=-1"}, "M is '-1'"},
      {{"--shape", "M=1e3"}, "M is '1e3'"},
      {{"--shape", "K=2147483648"}, "from 0 to 2147483647"},
      {{"--shape", "K=99999999999999999999"}, "from 0 to 2147483647"},
      {{"--shape", "M=1,M=2"}, "M twice"},
      {{"--shape", "K=48", "--set", "b=mxfp4"}, "32"},
      {{"--shape", "K=288", "--set", "assume=K%256"}, "K % 256 == 0"},
      {{"--set", "colour=red"}, "unknown setting 'colour'"},
      {{"--set", "a=f16"}, "cannot multiply a=f16 by b=bf16"},
      {{"--backend", "llvm"}, "'llvm' is for AMD targets"},
      {{"--emit", "llvm"}, "only AMD's chips are compiled through LLVM"},
      {{"--backend", "direct"}, "'direct' is for AMD targets"},
      {{"--emit", "sass"}, "unknown form 'sass'"},
  };
  for (auto [words, cause] : mistakes) {
    words.insert(words.end(), {"-o", folder.file("out")});
    expect_refusal(command("compile", words), cause);
  }
  expect_refusal(command("compile", {"--emit", "binary"}), "-o");
  expect_refusal(command("compile", {"-o", folder.file("no/such/folder")}), "no/such/folder");
  expect_refusal({"compile", "gemm", "--target", "sm_80"}, "sm_80");
  expect_refusal({"compile", "gem", "--target", "sm_90a"}, "unknown kernel 'gem'");
  EXPECT_EQ(folder.entry_count(), 0);
}

TEST(Explain, CountsTheSteadyLoopOfAnAmdCodeObject) {
  if (!amdgpu::has_toolchain()) GTEST_SKIP() << "built without LLVM";
  Words words = {"explain", "gemm",  "--target", "gfx950",  "--backend",          "llvm",  "--set",
                 "a=mxfp4", "--set", "b=mxfp4",  "--shape", "M=256,N=256,K=4096", "--set", "tile=128x128x256",
                 "--json"};
  const nlohmann::json json = nlohmann::json::parse(output_of(words));
  EXPECT_EQ(json.at("spills"), 0);
  const nlohmann::json& loop = json.at("steady_loop");
  EXPECT_EQ(loop.at("kinds").at("matrix"), 32 * loop.at("steps").get<int>());
  words.front() = "compile";
  words.back() = "--emit=llvm";
  EXPECT_THAT(output_of(words), HasSubstr("amdgpu_kernel"));
}

TEST(Explain, GivesResourcesAndTheInnerLoop) {
  const Words arguments = {"--shape", "M=16,N=8192,K=8192", "--set", "b=mxfp4"};
  EXPECT_THAT(output_of(command("explain", arguments)),
              testing::AllOf(HasSubstr("loop over K"), HasSubstr(" wgmma\n")));
  Words as_json = command("explain", arguments);
  as_json.emplace_back("--json");
  const nlohmann::json json = nlohmann::json::parse(output_of(as_json));
  EXPECT_GT(json.at("shared_bytes"), 0);
  EXPECT_GE(json.at("threads"), 128);
  if (json.at("registers").is_null()) {
    EXPECT_THAT(json.at("registers_source").get<std::string>(), HasSubstr("ptxas is neither"));
  } else {
    EXPECT_GT(json.at("registers"), 0);
    EXPECT_EQ(json.at("spills"), 0);
  }
}

}  // namespace
}  // namespace swell::test
