// Printing and bounds checks from C++. tests/python has the schedules and the types.

#include <gmock/gmock.h>

#include "backend/pipeline.h"
#include "backend/ptx/print.h"
#include "common/devices.h"
#include "common/errors.h"
#include "ir/walk.h"
#include "lang/kernel.h"
#include "runtime/amd_code.h"
#include "runtime/mirror.h"
#include "swell/swell.h"

namespace swell::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

const Dim M("M");

SWELL_DEVICE_SUITE(Print);
SWELL_ON_AMD_EMULATORS(Print);

TEST_P(Print, WritesWhatACaptureWouldGet) {
  KernelBuilder builder("halves");
  const Tile x = read(builder.input("x", f32, {M}));
  const std::string place = "tests/runtime/print_test.cpp:" + std::to_string(__LINE__ + 1);
  print("half", x * 0.5);
  const Array numbers = Array::from_doubles(f32, {3}, std::vector{1.0, -4.0, 7.0});
  testing::internal::CaptureStdout();
  const CompiledKernel kernel = run(builder.finish(), Schedule().tile({{M, 2}}), {{"x", numbers}});
  Capture capture;
  kernel.run(device(), {{"x", numbers}});
  EXPECT_EQ(testing::internal::GetCapturedStdout(),
            place + ": half at M=0: f32[M=2]\n  0.5   -2\n" + place + ": half at M=2: f32[M=1]\n  3.5\n");
  ASSERT_EQ(capture.printed.size(), 2);
  EXPECT_THAT(capture.printed[0].value.to_doubles(), ElementsAre(0.5, -2));
  EXPECT_EQ(capture.printed[1].origin.at(0).value, 2);
}

/// The check on addresses, which only a mistake of the compiler's can reach. These tests make one.
class Addresses : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (on_cpu()) GTEST_SKIP() << "cpu has no addresses";
  }

  /// Copies x to y, after `spoil` has seen each operation of distributed IR.
  std::string fault_of(const Schedule& schedule, const std::function<void(ir::Op&)>& spoil) const {
    KernelBuilder builder("copy");
    const Tile tile = read(builder.input("x", f32, {M}));
    write(builder.output("y", f32, {M}), tile);
    const lang::Directives& directives = lang::directives_of(schedule);
    const target::Target& chip = target::find_target(device().target());
    runtime::Program program;
    program.target = chip.name;
    program.tile = backend::to_tile_ir(lang::function_of(builder.finish()), directives,
                                       {.sizes = {{"M", kSize}}, .check_bounds = true});
    program.distributed = backend::to_distributed_ir(program.tile, directives, chip);
    ir::walk(program.distributed.body, spoil);
    if (on_amd()) {
      runtime::generate_amd_code(program, directives, backend());
    } else {
      program.thread = backend::to_thread_ir(program.distributed, directives, chip);
      program.assembly = backend::ptx::print(program.thread);
    }
    const Array x(f32, {kSize}), y(f32, {kSize});
    const runtime::Call call = runtime::bind(program.thread, {{"x", x}, {"y", y}});
    return error_of([&] { runtime::run_mirrored(runtime::Access::executor_of(device()), program, call); },
                    Error::Kind::fault);
  }

  static constexpr std::int64_t kSize = 128;
  Schedule plain = Schedule().tile({{M, 64}}).waves({{M, 1}}).coalesce(false);
};
SWELL_ON_EVERY_DEVICE(Addresses);
SWELL_ON_AMD_EMULATORS(Addresses);

TEST_P(Addresses, AStorePastATensorIsSkippedAndNamed) {
  const auto shift = [](ir::Op& op) {
    if (op.code == ir::Opcode::store) op.indices.front() = op.indices.front() + 1;
  };
  EXPECT_THAT(
      fault_of(plain, shift),
      AllOf(HasSubstr("print_test.cpp:"),
            HasSubstr(": store of 4 bytes at byte 512 of 'y' is outside its elements: it is f32[128]")));
}

TEST_P(Addresses, ALoadBeforeSharedMemoryIsSkippedAndNamed) {
  const auto shift = [](ir::Op& op) {
    if (op.code == ir::Opcode::load) op.indices.front() = op.indices.front() - 1;
  };
  EXPECT_THAT(fault_of(plain.stage({"x"}), shift),
              HasSubstr(": load of 4 bytes at byte -4 is outside the workgroup's"));
}

TEST_P(Addresses, ABulkCopyThatWavesWaitForIsMovedInsideAndNamed) {
  if (on_amd()) GTEST_SKIP() << "AMD's chips clip their copies";
  const auto shift = [](ir::Op& op) {
    if (op.code == ir::Opcode::copy_in) op.indices.front() = op.indices.front() + 4;
  };
  EXPECT_THAT(fault_of(plain.tile({{M, kSize}}).stage({"x"}), shift),
              HasSubstr(": bulk_load of 512 bytes at byte 16 of 'x'"));
}

}  // namespace
}  // namespace swell::test
