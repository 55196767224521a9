// A seeded slice of what scripts/fuzz.sh does with libFuzzer.
#include "readers.h"

#include <gtest/gtest.h>

#include <random>

#include "backend/llvm/toolchain.h"
#include "common/paths.h"

namespace swell::test {
namespace {

class Readers : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(, Readers, testing::Range(std::size_t{0}, readers().size()),
                         [](const auto& each) { return std::string(readers()[each.param].name); });

TEST_P(Readers, TakeOrRefuseDamagedBytes) {
  constexpr int kTrials = 1000;
  const Reader& reader = readers()[GetParam()];
  if (reader.name == "code_object" && !amdgpu::has_toolchain())
    GTEST_SKIP() << "This test needs the LLVM component, which was not built.";
  const ScratchFolder scratch;
  const std::string folder = scratch.file("."), example = reader.example(folder);
  ASSERT_TRUE(takes(reader, example, folder));
  std::mt19937 random(GetParam());
  int refused = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = example;
    const std::size_t place = random() % bytes.size();
    switch (trial % 4) {
      case 0: bytes.resize(place); break;
      case 1: bytes[place] = static_cast<char>(random()); break;
      case 2: bytes.replace(place, 4, "\xFF\xFF\xFF\x7F"); break;
      default: bytes.insert(place, 1 + random() % 20, '9');
    }
    ASSERT_NO_THROW(refused += takes(reader, bytes, folder) ? 0 : 1) << "trial " << trial;
  }
  EXPECT_GT(refused, kTrials / 4);
}

}  // namespace
}  // namespace swell::test
