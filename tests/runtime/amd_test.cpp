// The devices for AMD's chips. Most tests run a kernel written by hand, so that only the runtime is under
// test.

#include <dlfcn.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <cstring>

#include "backend/llvm/toolchain.h"
#include "backend/pipeline.h"
#include "common/errors.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "common/paths.h"
#include "doubling.h"
#include "hip_double/hip_double.h"
#include "lang/kernel.h"
#include "runtime/executor.h"
#include "runtime/explain.h"
#include "runtime/mirror.h"
#include "sim/amd/emulator.h"
#include "support/files.h"
#include "swell/print.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kLanes = 64, kRows = 10;

/// `doubling` on rows of 64, as a persistent kernel.
constexpr std::string_view kDoubling = R"(
define amdgpu_kernel void @doubling(i64 %rows, i64 %columns, ptr addrspace(1) %x, ptr addrspace(1) %y, i64 %all) {
entry:
  %workgroup = call i32 @llvm.amdgcn.workgroup.id.x()
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %first = zext i32 %workgroup to i64
  %lane = zext i32 %thread to i64
  br label %step
step:
  %row = phi i64 [%first, %entry], [%next, %step]
  %start = shl i64 %row, 6
  %at = add i64 %start, %lane
  %from = getelementptr float, ptr addrspace(1) %x, i64 %at
  %to = getelementptr float, ptr addrspace(1) %y, i64 %at
  %value = load float, ptr addrspace(1) %from
  %twice = fadd float %value, %value
  store float %twice, ptr addrspace(1) %to
  %next = add i64 %row, %all
  %more = icmp slt i64 %next, %rows
  br i1 %more, label %step, label %done
done:
  ret void
})";

class AmdRuntime : public testing::Test {
 protected:
  void SetUp() override {
    if (!amdgpu::has_toolchain()) GTEST_SKIP() << "built without LLVM";
    const Kernel kernel = doubling();
    const Schedule schedule = Schedule().tile({{M, 1}, {N, kLanes}});
    program->target = "gfx950";
    program->thread = backend::to_tile_ir(lang::function_of(kernel), lang::directives_of(schedule), {});
    program->thread.grid = {.persistent = 1, .waves = 1, .lanes = kLanes};
    program->thread.parameters.push_back({ir::Parameter::Kind::workgroups});
    program->compile_llvm(std::string(kDoubling));
  }

  runtime::Call call_on(const TensorView& from, const TensorView& to) const {
    return runtime::bind(program->thread, {{"x", from}, {"y", to}});
  }

  std::vector<int> doubled_rows(const Array& result) const {
    std::vector<int> rows;
    for (int row = 0; row < kRows; ++row) {
      const int last = row * kLanes + kLanes - 1;
      if (result.as<float>()[last] == 2 * x.as<float>()[last]) rows.push_back(row);
    }
    return rows;
  }

  std::unique_ptr<runtime::Program> program = std::make_unique<runtime::Program>();
  Array x = counting({kRows, kLanes}), y = Array(f32, {kRows, kLanes});
};

TEST_F(AmdRuntime, TheEmulatorRunsAPersistentGridOnFourProcessors) {
  runtime::make_emulator("gfx950", [](std::int64_t count) {
    return std::vector{count - 1};
  })->launch(*program, call_on(x, y), {});
  EXPECT_THAT(doubled_rows(y), ElementsAre(3, 7));
  runtime::Access::executor_of(Device::open("sim:gfx950")).launch(*program, call_on(x, y), {});
  EXPECT_EQ(doubled_rows(y).size(), kRows);
}

TEST_F(AmdRuntime, ExplainReadsTheCodeObject) {
  const Explanation explanation = runtime::explain(*program);
  EXPECT_EQ(explanation.spill_bytes, 0);
  EXPECT_EQ(explanation.occupancy, 32);
  EXPECT_THAT(to_string(explanation),
              AllOf(HasSubstr(" 2 global\n"), HasSubstr("1 global_load_dword global, 4 bytes\n")));
}

TEST_F(AmdRuntime, AViewOfAGibibyteNeedsAVariantOfItsOwn) {
  // Neither a refusal nor a compile touches memory.
  const Arguments far = {{"x", slice(x, 0, {2, kLanes}, {1 << 28, 1})}, {"y", slice(y, 0, {2, kLanes})}};
  const Arguments near = {{"x", slice(x, 0, {2, kLanes}, {128, 1})}, {"y", far.at("y")}};
  const JitKernel kernel(doubling(), small_tiles());
  EXPECT_THAT(error_of([&] { kernel.variant("gfx950", near).launch(Device::open("sim:gfx950"), far); }),
              HasSubstr("'x' spans 1073742080 bytes, but the kernel was compiled for at most 1073741824"));
  kernel.variant("gfx950", far);
  EXPECT_EQ(kernel.compile_count(), 2);
}

TEST_F(AmdRuntime, ATileThatSpillsIsRefusedWithOneThatFits) {
  const auto compile_with = [](const std::string& tile) {
    compile_gemm("gfx950", parse_gemm_settings({tile, "waves=1x1", "schedule=simple"}),
                 {{M, 256}, {N, 256}, {Dim("K"), 256}});
  };
  const std::string message = error_of([&] { compile_with("tile=128x256x32"); });
  EXPECT_THAT(message, HasSubstr("does not fit the registers of gfx950 with the tile M=128, K=32, N=256"));
  ASSERT_THAT(message, testing::ContainsRegex("; the tile M=[0-9]+, K=32, N=[0-9]+ fits"));
  const auto named = [&](const char* dim) {
    return std::to_string(std::stoi(message.substr(message.rfind(dim) + 2)));
  };
  EXPECT_NO_THROW(compile_with("tile=" + named("M=") + "x" + named("N=") + "x32"));
}

class Hip : public AmdRuntime {
 protected:
  Hip() : state(*reinterpret_cast<HipDouble* (*)()>(dlsym(dlopen(file.c_str(), RTLD_NOW), "hip_double"))()) {
    state = {};
    state.run = [this](const HipLaunch& given) { return emulate(given); };
  }

  Device open() const {
    return runtime::Access::device_of(runtime::make_hip_executor(hip::open_gpu({file})));
  }

  /// As ROCm does, it lays out the arguments by the code object's metadata.
  int emulate(const HipLaunch& given) {
    launches.push_back(given);
    const amdgpu::CodeObject object(given.code_object);
    sim::amd::Launch launch{.kernel = given.kernel, .extra_lds_bytes = given.shared_bytes};
    std::ranges::copy(given.grid, launch.grid.begin());
    std::ranges::copy(given.block, launch.block.begin());
    void** value = given.arguments;
    for (const amdgpu::KernelArgument& argument : object.kernel(given.kernel).arguments) {
      if (argument.kind.starts_with("hidden")) break;
      launch.arguments.resize(argument.offset + argument.size_bytes);
      std::memcpy(&launch.arguments[argument.offset], *value++, argument.size_bytes);
    }
    for (const auto& [address, bytes] : state.allocations)
      launch.tensors.push_back({"an allocation", {address, u8, {static_cast<std::int64_t>(bytes)}}});
    sim::amd::emulate(object, launch);
    return 0;
  }

  std::string file = std::filesystem::path(program_path()).replace_filename("libhip_double.so");
  HipDouble& state;
  std::vector<HipLaunch> launches;
};

TEST_F(Hip, LaunchesOnTheFirstGpuAndTheGivenStreamAndFreesAll) {
  state.current_device = 1;
  {
    const Device device = open();
    EXPECT_EQ(device.description(), "hip (Test double, gfx950)");
    const DeviceTensor from = device.upload(x), to = device.upload(y);
    for (int i = 0; i < 2; ++i)
      runtime::Access::executor_of(device).launch(*program, call_on(from, to), {&state});
    EXPECT_EQ(doubled_rows(to.download()).size(), kRows);
  }
  EXPECT_THAT(launches.at(1).grid, ElementsAre(state.processors, 1, 1));
  EXPECT_EQ(launches.at(1).stream, &state);
  EXPECT_EQ(state.current_device, 1);
  EXPECT_THAT(state.allocations, testing::IsEmpty());
  EXPECT_EQ(std::pair(state.loads, state.unloads), std::pair(1, 0));
  program.reset();
  EXPECT_EQ(state.unloads, 1);
}

TEST_F(Hip, TakesTheHostsMemoryOnlyThroughCopies) {
  const Device device = open();
  const runtime::Executor& executor = runtime::Access::executor_of(device);
  EXPECT_THAT(error_of([&] { executor.launch(*program, call_on(x, y), {}); }),
              HasSubstr("'x' is in the host's memory"));
  EXPECT_EQ(state.last_error, 0);
  runtime::run_mirrored(executor, *program, call_on(x, y));
  EXPECT_EQ(doubled_rows(y).size(), kRows);
}

TEST_F(Hip, RunsGemmForTheChipThatItFinds) {
  for (const char* chip : {"gfx950", "gfx942"}) {
    state.chip = chip;
    const Device device = open();
    const PackedMatrix a = random_mxfp4(33, 288, 1, 126, 129), b = random_mxfp4(72, 288, 2, 126, 129);
    const Array got(f32, {33, 72}), want(f32, {33, 72});
    Gemm(device).run(pack_gemm_a(a, chip), pack_gemm_b(b, chip), got);
    Gemm(Device::open("cpu")).run(a, b, want);
    EXPECT_TRUE(got == want) << chip;
  }
}

TEST_F(Hip, HandsOnWhatAKernelPrintedAndThenItsBadIndex) {
  KernelBuilder kernel("beyond");
  print("x", read(kernel.input("x", f32, {M}), {.at = {{M, position(M) + 1}}, .unchecked = true}));
  const Array numbers = Array::from_doubles(f32, {3}, std::vector{1.0, -2.0, 3.0});
  const Device device = open();
  Capture capture;
  const auto launch = [&] { run(device, kernel.finish(), {}, {{"x", numbers}}, {.check_bounds = true}); };
  EXPECT_THAT(error_of(launch, Error::Kind::fault), HasSubstr("the index along axis 0 is 3"));
  EXPECT_THAT(capture.printed.at(0).value.to_doubles(), ElementsAre(-2, 3, 0));
  EXPECT_THAT(state.allocations, testing::IsEmpty());
}

TEST_F(Hip, FailuresGiveTheirNumbers) {
  const Device device = open();
  EXPECT_THAT(error_of([&] { device.allocate(f32, {1 << 30}); }),
              HasSubstr("4294967296 bytes on Test double"));
  const DeviceTensor from = device.upload(x), to = device.upload(y);
  runtime::Call call = call_on(from, to);
  const auto launch = [&] { runtime::Access::executor_of(device).launch(*program, call, {}); };
  state.run = [](const HipLaunch& /*launch*/) { return 719; };
  EXPECT_THAT(error_of(launch, Error::Kind::fault),
              AllOf(HasSubstr("3 workgroups of 64 threads"), HasSubstr("hipErrorUnknown")));
  EXPECT_EQ(state.last_error, 0);
  program->thread.grid.persistent = 0;
  call.workgroups = 1 << 26;
  EXPECT_THAT(error_of(launch), HasSubstr("2^32 threads or more"));
}

TEST_F(Hip, NoMemoryForCodeOrAWorkspaceIsNamedAndTheNextLaunchWorks) {
  const Device device = open();
  const Array a = integers(bf16, {8, 256}, 1);
  const DeviceTensor left = device.upload(a), c = device.upload(poisoned(f32, {8, 8}));
  const Gemm gemm(device, parse_gemm_settings({"split_k=2", "tile=32x64x64", "b_layout=row_major"}));
  const auto launch = [&] { gemm.launch(left, left, c); };
  const std::size_t free_bytes = std::exchange(state.free_bytes, 1000);
  EXPECT_THAT(error_of(launch), HasSubstr("could not allocate 1048576 bytes"));
  EXPECT_EQ(state.allocations.size(), 2);
  state.free_bytes = free_bytes;
  state.load_status = 2;
  EXPECT_THAT(error_of(launch), HasSubstr("code object: the GPU is out of memory"));
  EXPECT_EQ(state.last_error, 0);
  state.load_status = 0;
  launch();
  EXPECT_TRUE(same_bits(c.download(), product_of(a, a)));

  // A workspace that is still busy is no error for the next library to find.
  state.event_status = 600;
  gemm.launch(left, left, c, {&state});
  EXPECT_EQ(state.last_error, 0);
}

TEST_F(Hip, WhatItCannotUseIsRefusedByName) {
  EXPECT_THAT(error_of([&] { hip::open_gpu({file + ".absent"}); }),
              AllOf(HasSubstr("found no HIP runtime"), HasSubstr(".absent")));
  state.chip = "gfx942";
  EXPECT_EQ(hip::open_gpu({file + ".absent", file}).chip, "gfx942");
  state.chip = "gfx90a:xnack-";
  EXPECT_THAT(error_of([&] { open(); }), HasSubstr("the GPU Test double is gfx90a,"));
  state.devices = 0;
  EXPECT_THAT(error_of([&] { open(); }), HasSubstr("found no GPU: hipErrorNoDevice"));
  state.version = 50'221'153;
  EXPECT_THAT(error_of([&] { open(); }), HasSubstr("it is 5.2, and Swell needs 6.0"));
}

TEST_F(Hip, AGpuIsChosenByItsNumberAndTheThreadKeepsItsOwn) {
  const hip::Gpu second = hip::open_gpu({file}, 1);
  {
    const hip::DeviceScope scope(second);
    EXPECT_EQ(state.current_device, 1);
  }
  EXPECT_EQ(state.current_device, 0);
  EXPECT_THAT(error_of([&] { hip::open_gpu({file}, 2); }), HasSubstr("found no GPU"));
}

/// Gives 0 if a product of `rows` rows started, and a misaligned and an oversized one were refused.
constexpr std::string_view kHeaderUser = R"(
#include "gemm.h"
int multiply(char* a, char* b, char* c, char* zeros, int rows) {
  (void)zeros;
  swell_gemm kernel;
  int failed = swell_gemm_load(&kernel) != hipSuccess ||
               swell_gemm_launch(&kernel, a + 2, b, OUTPUTS, rows, 0) != hipErrorInvalidValue ||
               swell_gemm_launch(&kernel, a, b, OUTPUTS, 1 << 22, 0) != hipErrorInvalidValue ||
               swell_gemm_launch(&kernel, a, b, OUTPUTS, 0, 0) != hipSuccess ||
               swell_gemm_launch(&kernel, a, b, OUTPUTS, rows, 0) != hipSuccess;
  swell_gemm_unload(&kernel);
  return failed;
})";

TEST_F(Hip, ACProgramLaunchesThroughAHeaderThatHipsOwnAccepts) {
  const std::string headers = (std::filesystem::path(file).parent_path() / "../venv/lib").string() +
                              "/python*/site-packages/triton/backends/amd/include";
  // NOLINTNEXTLINE(bugprone-command-processor)
  const auto succeeds = [](const std::string& command) { return std::system(command.c_str()) == 0; };
  if (!succeeds("test -d " + headers)) GTEST_SKIP() << "needs HIP's headers, which come with Triton";
  const Device device = open();
  const Array a = integers(bf16, {70, 256}, 1), b = integers(bf16, {96, 256}, 2), expected(f32, {70, 96});
  Gemm(Device::open("cpu")).run(a, b, expected);
  for (const std::vector<std::string>& settings : {std::vector<std::string>{"c=f32", "split_k=1"},
                                                   {"c=f32", "split_k=2", "reduce=atomic"},
                                                   {"c=f32", "tile=64x128x64", "split_k=3", "reduce=fill"}}) {
    const ScratchFolder folder;
    write_file(folder.file("gemm.h"),
               compile_gemm("gfx950", parse_gemm_settings(settings), {{N, 96}, {Dim("K"), 256}}).header());
    write_file(folder.file("user.c"),
               fmt::format("#define OUTPUTS c{}{}",
                           settings.back() == "reduce=fill" ? ", zeros + 4096, zeros" : "", kHeaderUser));
    ASSERT_TRUE(
        succeeds(fmt::format("cc -std=c99 -Wall -Wextra -Werror -shared -fPIC -D__HIP_PLATFORM_AMD__ "
                             "-isystem {} '{}' '{}' -o '{}'",
                             headers, folder.file("user.c"), file, folder.file("user.so"))));
    const auto multiply = reinterpret_cast<int (*)(void*, void*, void*, void*, int)>(
        dlsym(dlopen(folder.file("user.so").c_str(), RTLD_NOW), "multiply"));
    ASSERT_NE(multiply, nullptr);
    const DeviceTensor left = device.upload(a), right = device.upload(b),
                       c = device.upload(poisoned(f32, {70, 96})),
                       zeros = device.upload(Array(u8, {1 << 20}));
    const auto address = [](const DeviceTensor& tensor) { return tensor.view().parts[0].data; };
    EXPECT_EQ(multiply(address(left), address(right), address(c), address(zeros), 70), 0);
    EXPECT_TRUE(c.download() == expected);
  }
  EXPECT_EQ(launches.size(), 3);
  EXPECT_EQ(state.unloads, 3);
}

}  // namespace
}  // namespace swell::test
