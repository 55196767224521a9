#include "common/devices.h"

#include <algorithm>
#include <cstdlib>

#include "backend/llvm/toolchain.h"
#include "runtime/ptxas.h"

namespace swell::test {

std::string DeviceTest::instance() {
  const char* other = std::getenv("SWELL_TEST_SIMULATOR");
  return other != nullptr && GetParam() == "sim:sm_90a" ? other : GetParam();
}

std::string DeviceTest::device_name() {
  const std::string words = instance();
  return words.substr(0, words.find(' '));
}

std::string DeviceTest::backend() {
  const std::string words = instance();
  return words.find(' ') == std::string::npos ? "" : words.substr(words.find(' ') + 1);
}

void DeviceTest::TearDown() {
  if (!backend().empty()) unsetenv("SWELL_BACKEND");
}

void DeviceTest::SetUp() {
  if (on_amd() && !amdgpu::has_toolchain()) GTEST_SKIP() << "This test needs the LLVM component.";
  if (!backend().empty()) setenv("SWELL_BACKEND", backend().c_str(), 1);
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
  if (!info.param.starts_with("sim:gfx")) return info.param.substr(0, info.param.find(':'));
  std::string label = info.param.substr(info.param.find(':') + 1);
  std::ranges::replace(label, ' ', '_');
  return label;
}

}  // namespace swell::test
