#include "backend/llvm/toolchain.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "common/errors.h"
#include "harness.h"
#include "support/threads.h"

namespace swell::amdgpu {
namespace {

using test::error_of;
using testing::AllOf;
using testing::HasSubstr;

constexpr std::string_view kKernel = R"(
@tile = internal addrspace(3) global [64 x float] poison
define amdgpu_kernel void @reverse(ptr addrspace(1) %data, i32 %last) !dbg !3 {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %global = getelementptr float, ptr addrspace(1) %data, i32 %lane
  %value = load float, ptr addrspace(1) %global, !dbg !4
  %mine = getelementptr float, ptr addrspace(3) @tile, i32 %lane
  store float %value, ptr addrspace(3) %mine
  %other = sub i32 %last, %lane
  %theirs = getelementptr float, ptr addrspace(3) @tile, i32 %other
  %reversed = load float, ptr addrspace(3) %theirs
  store float %reversed, ptr addrspace(1) %global, !dbg !5
  ret void
}
!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: LineTablesOnly)
!2 = !DIFile(filename: "kernels/author.cpp", directory: "")
!3 = distinct !DISubprogram(name: "reverse", file: !2, type: !DISubroutineType(types: !{}), unit: !1)
!4 = !DILocation(line: 11, scope: !3)
!5 = !DILocation(line: 12, scope: !3)
)";

using Toolchain = test::NeedsLlvm;

TEST_F(Toolchain, ACodeObjectTellsItsChipAndResources) {
  for (const char* chip : {"gfx950", "gfx942"}) {
    const Compiled compiled = compile(kKernel, chip);
    EXPECT_THAT(compiled.assembly, HasSubstr("ds_write_b32"));
    const CodeObject object(compiled.code_object);
    EXPECT_EQ(object.chip(), chip);
    const KernelInfo& kernel = object.kernel("reverse");
    EXPECT_EQ(kernel.lds_bytes, 256);
    EXPECT_EQ(kernel.kernarg_bytes, 12);
    EXPECT_GT(kernel.vgprs, 1);
    ASSERT_EQ(kernel.arguments.size(), 2);
    EXPECT_EQ(kernel.arguments[1].offset, 8);
    EXPECT_THAT(error_of([&] { object.kernel("other"); }), HasSubstr("it has reverse"));
  }
}

TEST_F(Toolchain, InstructionsLeadBackToTheAuthorsLines) {
  const CodeObject object(compile(kKernel, "gfx950").code_object);
  const std::vector<Instruction> code = disassemble(object);
  const std::vector<LineRow> rows = read_lines(object);
  const auto store =
      std::ranges::find_if(code, [](auto& one) { return one.text.starts_with("global_store"); });
  ASSERT_NE(store, code.end());
  EXPECT_EQ(store->size_bytes, 8);
  const LineRow* row = line_at(rows, store->address);
  ASSERT_NE(row, nullptr);
  EXPECT_EQ(row->file, "kernels/author.cpp");
  EXPECT_EQ(row->line, 12);
  EXPECT_EQ(object.kernel().code_end, store->address + 8 + 4);
}

TEST_F(Toolchain, WhatLlvmRefusesIsAnErrorAndTheProcessGoesOn) {
  const auto error_in = [](const std::string& body) {
    return error_of([&] {
      compile("define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {\n" + body + "\nret void\n}",
              "gfx942");
    });
  };
  EXPECT_THAT(error_in("%y = add i32 %x, %nothing"), AllOf(HasSubstr("kernel.ll:2"), HasSubstr("%nothing")));
  EXPECT_THAT(error_in("%y = add i32 %z, 1\n%z = add i32 %x, 1"), HasSubstr("does not dominate"));
  EXPECT_THAT(error_in("call void asm sideeffect \"v_nonsense\", \"\"()"), HasSubstr("invalid instruction"));
  EXPECT_THAT(error_in("%y = call i32 @llvm.amdgcn.prng.b32(i32 %x)\nstore i32 %y, ptr addrspace(1) %p"),
              HasSubstr("llvm.amdgcn.prng.b32"));
  EXPECT_THAT(error_of([] { assemble("s_mov_b32 s0, missing@rel32@lo", "gfx950"); }), HasSubstr("missing"));
  EXPECT_THAT(error_of([] { compile(kKernel, "gfx90a"); }), HasSubstr("use gfx950 or gfx942"));
  EXPECT_EQ(CodeObject(compile(kKernel, "gfx942").code_object).kernel().name, "reverse");
}

TEST_F(Toolchain, ThreadsThatCompileAtOnceGetTheSameBytes) {
  const std::string expected = compile(kKernel, "gfx950").code_object;
  parallel_for(16, [&](std::int64_t) { EXPECT_EQ(compile(kKernel, "gfx950").code_object, expected); });
}

TEST_F(Toolchain, LeavesAThreadItsOwnStackForSignals) {
  std::jthread([] {
    stack_t before{}, after{};
    sigaltstack(nullptr, &before);
    compile(kKernel, "gfx950");
    sigaltstack(nullptr, &after);
    EXPECT_EQ(after.ss_sp, before.ss_sp);
  }).join();
}

TEST_F(Toolchain, ADamagedCodeObjectIsReadOrRefused) {
  const std::string whole = compile(kKernel, "gfx950").code_object;
  const std::size_t end_of_header = 64;
  for (std::size_t size = end_of_header; size < whole.size(); size += 97) {
    EXPECT_THAT(error_of([&] { CodeObject(whole.substr(0, size)); }), HasSubstr("truncated"));
  }
  int refused = 0;
  for (std::size_t offset = 0; offset < whole.size(); ++offset) {
    std::string damaged = whole;
    damaged[offset] = '\xFF';
    try {
      read_lines(CodeObject(damaged));
    } catch (const Error& error) {
      refused += error.kind() == Error::Kind::bad_input ? 1 : 0;
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace swell::amdgpu
