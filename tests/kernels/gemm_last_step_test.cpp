// On the H100, a ragged last step multiplies only as far as the sum goes.
#include "common/kernels.h"
#include "gemm_on_device.h"

namespace swell::test {
namespace {

class LastStep : public GemmTest {
 protected:
  /// The matrix instructions of a kernel that is exact, with a whole step of `depth` and one of `rest`.
  int instructions(int depth, int rest, std::vector<std::string> settings) const {
    settings.insert(settings.end(), {"tile=16x64x" + std::to_string(depth), "split_k=1"});
    return count_in_ptx(expect_exact(13, 72, depth + rest, settings), "wgmma.mma_async");
  }
};
INSTANTIATE_TEST_SUITE_P(, LastStep, testing::Values("sim:sm_90a", "cuda"), device_label);

TEST_P(LastStep, HasAnInstructionForEachRunOfTermsThatExists) {
  for (const auto& [rest, runs] : {std::pair(8, 1), {16, 1}, {24, 2}, {112, 7}, {120, 8}})
    EXPECT_EQ(instructions(128, rest, {"b=bf16", "waves=1x4"}), 8 + runs) << rest;
}

TEST_P(LastStep, DecodesOnlyThePiecesThatExist) {
  for (const auto& [rest, runs] : {std::pair(32, 2), {128, 8}, {160, 10}})
    EXPECT_EQ(instructions(256, rest, {"b=mxfp4", "waves=1x4"}), 16 + runs) << rest;
}

TEST_P(LastStep, KeepsWhatTheFirstOfTheWavesThatShareItNeeds) {
  for (const auto& [rest, runs] : {std::pair(32, 2), {96, 6}, {160, 8}})
    EXPECT_EQ(instructions(256, rest, {"b=mxfp4", "waves=1x4x2"}), 8 + runs) << rest;
}

// Seven instructions make two short sums, of three and four.
TEST_P(LastStep, KeepsEachShortSumThatHasATerm) {
  for (const auto& [rest, runs] : {std::pair(16, 1), {96, 3}, {112, 4}, {208, 7}})
    EXPECT_EQ(instructions(224, rest, {"a=e4m3", "b=e4m3", "scales=row", "waves=1x4"}), 7 + runs) << rest;
}

}  // namespace
}  // namespace swell::test
