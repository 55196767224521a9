#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <string>
#include <vector>

#include "sim/amd/emulator.h"

namespace swell::test {

inline const std::vector<std::string> kAmdChips = {"gfx950", "gfx942"};

/// Skips its tests in a build without LLVM.
class NeedsLlvm : public testing::Test {
 protected:
  void SetUp() override;
};

/// A launch whose arguments are laid out in the order that they are added, each at its own alignment.
struct LaunchBuilder {
  sim::amd::Launch launch;

  explicit LaunchBuilder(std::int64_t threads, std::int64_t x = 1, std::int64_t y = 1) {
    launch.block = {threads, 1, 1};
    launch.grid = {x, y, 1};
  }

  template <class T>
  LaunchBuilder& value(T number) {
    const std::size_t offset = (launch.arguments.size() + sizeof(T) - 1) / sizeof(T) * sizeof(T);
    launch.arguments.resize(offset + sizeof(T));
    std::memcpy(&launch.arguments[offset], &number, sizeof(T));
    return *this;
  }

  LaunchBuilder& in(const Array& array) { return add(array, "in", false); }
  LaunchBuilder& out(Array& array) { return add(array, "out", true); }

 private:
  LaunchBuilder& add(const Array& array, const std::string& name, bool writable);
};

/// Whole numbers from `least` to `most`, the same for the same seed.
Array random_integers(Scalar type, const Shape& shape, std::int64_t least, std::int64_t most, int seed);

/// A code object from the body of a kernel with 64 VGPRs, 64 AGPRs and 1024 bytes of LDS. It starts with the
/// address of its arguments in s[0:1] and the thread's number in v0.
amdgpu::CodeObject assemble_kernel(const std::string& body, const std::string& chip = "gfx950");

}  // namespace swell::test
