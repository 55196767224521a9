#include "common/devices.h"

#include <cstdlib>

#include "backend/llvm/toolchain.h"
#include "runtime/ptxas.h"

namespace swell::test {

std::string DeviceTest::device_name() {
  const char* other = std::getenv("SWELL_TEST_SIMULATOR");
  return other != nullptr && GetParam() == "sim:sm_90a" ? other : GetParam();
}

void DeviceTest::SetUp() {
  if (on_amd() && !amdgpu::has_toolchain()) GTEST_SKIP() << "This test needs the LLVM component.";
  try {
    device_ = Device::open(device_name());
  } catch (const Error& error) {
    if (!on_gpu() || std::getenv("SWELL_REQUIRE_GPU") != nullptr) FAIL() << error.what();
    GTEST_SKIP() << "This test needs a GPU, and there is none: " << error.what();
  }
}

CompiledKernel DeviceTest::run(const Kernel& kernel, const Schedule& schedule, const Arguments& arguments,
                               const JitOptions& options) const {
  CompiledKernel compiled = JitKernel(kernel, schedule, options).variant(device().target(), arguments);
  expect_assembles(compiled);
  compiled.run(device(), arguments);
  return compiled;
}

void DeviceTest::expect_assembles(const CompiledKernel& kernel) const {
  if (!on_simulator() || !runtime::find_ptxas()) return;
  try {
    EXPECT_FALSE(kernel.binary().empty());
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

std::string device_label(const testing::TestParamInfo<std::string>& info) {
  if (info.param.starts_with("sim:gfx")) return info.param.substr(info.param.find(':') + 1);
  return info.param.substr(0, info.param.find(':'));
}

}  // namespace swell::test
