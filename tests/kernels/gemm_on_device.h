#pragma once

#include <string>
#include <vector>

#include "common/devices.h"
#include "swell/gemm.h"

namespace swell::test {

class GemmTest : public DeviceTest {
 protected:
  /// The settings name both formats and c's type. Gives the kernel that ran.
  CompiledKernel expect_exact(std::int64_t m, std::int64_t n, std::int64_t k,
                              const std::vector<std::string>& assignments) const;
};

}  // namespace swell::test
