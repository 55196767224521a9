#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "swell/compile.h"

namespace swell::test {

/// A fixture whose tests run on `cpu`, `sim:sm_90a` and `cuda`, under names that end in cpu, sim and cuda.
/// Without a GPU the last are skipped, or fail if the environment variable SWELL_REQUIRE_GPU is set.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  const Device& device() const { return *device_; }
  bool on_cpu() const { return GetParam() == "cpu"; }
  bool on_simulator() const { return device_name() == "sim:sm_90a"; }
  bool on_amd() const { return device_name().starts_with("sim:gfx"); }
  bool on_gpu() const { return GetParam() == "cuda"; }
  /// What follows the device's name in the instance, if anything. Every compile in the test then uses it.
  static std::string backend();

  /// As swell::run, and gives the kernel that ran. It also calls `expect_assembles`.
  CompiledKernel run(const Kernel& kernel, const Schedule& schedule, const Arguments& arguments,
                     const JitOptions& options = {}) const;

  /// In the simulator's instance, and where ptxas is installed, checks that ptxas takes the kernel's PTX.
  void expect_assembles(const CompiledKernel& kernel) const;

 private:
  /// For a search by hand, SWELL_TEST_SIMULATOR="sim:gfx950 direct" puts that device in the place of
  /// sim:sm_90a. Tests that need producers or clusters, or that look into PTX, then fail.
  static std::string instance();
  static std::string device_name();

  std::optional<Device> device_;
};

/// "cpu", "sim", "cuda", or a chip of AMD's and a back end, as "gfx950_direct".
std::string device_label(const testing::TestParamInfo<std::string>& info);

}  // namespace swell::test

/// Declares `Suite`, for TEST_P(Suite, Behaviour), as a DeviceTest with an instance for each device.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define SWELL_DEVICE_SUITE(Suite)                    \
  class Suite : public ::swell::test::DeviceTest {}; \
  SWELL_ON_EVERY_DEVICE(Suite)
// NOLINTEND(bugprone-macro-parentheses)

/// Gives a fixture that derives from DeviceTest an instance for each device.
#define SWELL_ON_EVERY_DEVICE(Suite) \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "sim:sm_90a", "cuda"), ::swell::test::device_label)

/// Gives it instances for AMD's chips with each back end too, which are skipped without the LLVM component.
#define SWELL_ON_AMD_EMULATORS(Suite)                                                                  \
  INSTANTIATE_TEST_SUITE_P(                                                                            \
      Amd, Suite,                                                                                      \
      testing::Values("sim:gfx950 llvm", "sim:gfx942 llvm", "sim:gfx950 direct", "sim:gfx942 direct"), \
      ::swell::test::device_label)
