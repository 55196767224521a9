// Whole kernels: their text, their descriptors, and which back end is chosen.
#include <cstdlib>

#include "../amd/fixture.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "gemm_rewrite_kernels.h"
#include "listing.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using DirectKernels = AmdTest;

CompiledKernel gemm(const Lines& assignments, const std::string& backend,
                    const std::string& target = "gfx950") {
  GemmSettings settings = parse_gemm_settings(assignments);
  settings.backend = backend;
  return compile_gemm(target, settings, {{M, 8192}, {N, 8192}, {K, 8192}});
}

bool is_direct(const CompiledKernel& kernel) { return kernel.text(Form::assembly).starts_with("; swell_"); }

TEST_F(DirectKernels, HaveAssemblyThatNamesItsLinesAndAssemblesAsItIs) {
  const CompiledKernel kernel = gemm({}, "direct");
  const std::string text = kernel.text(Form::assembly);
  EXPECT_THAT(
      text, AllOf(HasSubstr("; kernels/gemm_kernel.cpp:"), HasSubstr(":  ; loop\n"), Not(HasSubstr(".loc"))));
  const amdgpu::CodeObject linked(kernel.binary()), again(amdgpu::assemble(text, "gfx950"));
  const auto texts = [](const amdgpu::CodeObject& object) {
    Lines lines;
    for (const amdgpu::Instruction& instruction : amdgpu::disassemble(object))
      lines.push_back(instruction.text);
    return lines;
  };
  EXPECT_EQ(texts(linked), texts(again));
  const std::vector<amdgpu::LineRow> rows = amdgpu::read_lines(linked);
  const std::vector<amdgpu::Instruction> instructions = amdgpu::disassemble(linked);
  const auto product =
      std::ranges::find_if(instructions, [](const auto& each) { return each.text.starts_with("v_mfma"); });
  ASSERT_NE(amdgpu::line_at(rows, product->address), nullptr);
  EXPECT_THAT(amdgpu::line_at(rows, product->address)->file, HasSubstr("gemm_kernel.cpp"));
}

TEST_F(DirectKernels, IncludeTheLibrarysThatOnlyTheH100Needs) {
  const Dim P("P"), Q("Q"), G("G");
  const Packing mxfp4{Format::mxfp4};
  for (const std::string target : {"gfx950", "gfx942"}) {
    CompileOptions options{.target = target, .backend = "direct"};
    EXPECT_TRUE(
        is_direct(compile(kernels::widen_rows_kernel(mxfp4), Schedule().tile({{M, 1}, {K, 1024}}), options)));
    EXPECT_TRUE(is_direct(
        compile(kernels::narrow_rows_kernel(), Schedule().tile({{M, 1}, {Q, 1024}, {G, 1024}}), options)));
    options.shape = {{P, kernels::kStretches}};
    EXPECT_TRUE(
        is_direct(compile(kernels::mend_rows_kernel(mxfp4, mxfp4, bf16, f32),
                          Schedule().tile({{P, 1}, {M, 64}, {N, 64}, {K, 64}}).waves({{N, 4}}), options)));
  }
}

TEST_F(DirectKernels, AreLaunchedAsLlvmsAre) {
  const amdgpu::KernelInfo ours = amdgpu::CodeObject(gemm({}, "direct").binary()).kernel(),
                           theirs = amdgpu::CodeObject(gemm({}, "llvm").binary()).kernel();
  EXPECT_EQ(ours.name, theirs.name);
  EXPECT_EQ(ours.lds_bytes, theirs.lds_bytes);
  EXPECT_EQ(ours.kernarg_bytes, theirs.kernarg_bytes);
  EXPECT_EQ(ours.arguments.size(), theirs.arguments.size());
  EXPECT_EQ(ours.max_threads, theirs.max_threads);
  EXPECT_EQ(ours.descriptor.properties, theirs.descriptor.properties);
  EXPECT_EQ(ours.descriptor.resources2, theirs.descriptor.resources2);
  // Above the two counts of registers lie the float modes.
  EXPECT_EQ(ours.descriptor.resources1 >> 10, theirs.descriptor.resources1 >> 10);
  EXPECT_EQ(ours.agprs, 256);
}

TEST_F(DirectKernels, BranchOverMoreCodeThanABranchReaches) {
  constexpr int kSteps = 140;
  KernelBuilder kernel("far");
  write(kernel.output("y", i32, {N}),
        repeat(0, origin(N) / 4096 * 2, {cast(position(N), i32)}, [](const Index&, Tiles carried) {
          for (int i = 0; i < kSteps; ++i) carried[0] = (carried[0] ^ (1000 + i)) + 777;
          return carried;
        })[0]);
  Array y = poisoned(i32, {8192});
  const CompiledKernel compiled = compile(kernel.finish(), Schedule().tile({{N, 4096}}).waves({{N, 1}}),
                                          {.target = "gfx950", .shape = {{N, 8192}}, .backend = "direct"});
  EXPECT_EQ(occurrences(compiled.text(Form::assembly), "s_setpc_b64"), 2);
  compiled.run(Device::open("sim:gfx950"), {{"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {8192}, [](int n) {
                          int value = n;
                          for (int i = 0; i < n / 4096 * 2 * kSteps; ++i)
                            value = (value ^ (1000 + i % kSteps)) + 777;
                          return value;
                        })));
}

TEST_F(DirectKernels, ThatDoNotFitAreRefusedWithWhatWasLive) {
  EXPECT_THAT(error_of([] { gemm({"tile=512x256x32", "stages=2"}, "direct"); }),
              AllOf(HasSubstr("512 for sums from kernels/gemm_kernel.cpp:"),
                    HasSubstr("for reads of shared memory"), HasSubstr("fits with the same waves")));
}

TEST_F(DirectKernels, AreAskedForByOptionOrElseByTheEnvironment) {
  EXPECT_TRUE(is_direct(gemm({}, "")));
  setenv("SWELL_BACKEND", "llvm", 1);
  EXPECT_FALSE(is_direct(gemm({}, "")));
  EXPECT_TRUE(is_direct(gemm({}, "direct")));
  setenv("SWELL_BACKEND", "best", 1);
  EXPECT_THAT(error_of([] { gemm({}, ""); }), HasSubstr("unknown back end 'best' in SWELL_BACKEND"));
  EXPECT_NO_THROW(gemm({}, "", "sm_90a"));
  unsetenv("SWELL_BACKEND");
  EXPECT_THAT(error_of([] { gemm({}, "direct", "sm_90a"); }), HasSubstr("is for AMD targets"));
}

}  // namespace
}  // namespace swell::test
