#pragma once

#include <gmock/gmock.h>

#include "backend/llvm/toolchain.h"

namespace swell::test {

/// A fixture for tests that compile for AMD's chips.
class AmdTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!amdgpu::has_toolchain()) GTEST_SKIP() << "This test needs the LLVM component, which was not built.";
  }
};

}  // namespace swell::test
