// Mistakes with shared tensors and views.
#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/kernels.h"
#include "common/mistakes.h"

namespace swell::test {
namespace {

using Indices = std::vector<Index>;

class SharedMistakes : public testing::Test {
 protected:
  CompiledKernel finish(const std::string& target = "sm_90a") {
    return compile(kernel.finish(), Schedule().tile({{M, 64}, {K, 32}}), {.target = target});
  }

  KernelBuilder kernel{"mistaken"};
  const Tile value = read(kernel.input("x", bf16, {M, K}));
  const Tensor y = kernel.output("y", bf16, {M, K}), tile = kernel.shared("tile", bf16, {M, K});
};

TEST_F(SharedMistakes, ADimensionWithNoIndexIsNamed) {
  EXPECT_TRUE(refused([&] { write(tile, zeros(bf16, {M})); }, {"dimension K of tensor tile has no index"}));
  // The type and the extra dimension are wrong too.
  EXPECT_TRUE(refused([&] { write(tile, zeros(f32, {N, K})); }, {"dimension M of tensor tile has no index"}));
}

TEST_F(SharedMistakes, AnIndexForADimensionThatItLacksIsNamed) {
  EXPECT_TRUE(refused([&] { read(tile, {.at = {{N, 0}}}); }, {"dimension N, which tensor tile lacks"}));
  EXPECT_TRUE(
      refused([&] { write(tile, value, {.at = {{N, 0}}}); }, {"dimension N, which tensor tile lacks"}));
}

TEST_F(SharedMistakes, TheDistributedRankIsTheLogicalOne) {
  EXPECT_TRUE(refused([&] { kernel.shared("flat", bf16, {M, K}, {Indices{2048}}); },
                      {"flat", "2 dimensions", "rank 1"}));
}

TEST_F(SharedMistakes, AViewNeedsAnOffsetAndASharedParent) {
  EXPECT_TRUE(refused([&] { kernel.view("part", tile, bf16, {K}, {}); }, {"view part has no offset"}));
  EXPECT_TRUE(refused([&] { kernel.view("part", y, bf16, {K}, {0}); }, {"y, which is not a shared tensor"}));
}

TEST_F(SharedMistakes, AViewStaysInsideItsParent) {
  kernel.view("last", tile, bf16, {K}, {4032});
  EXPECT_TRUE(refused([&] { kernel.view("part", tile, bf16, {K}, {4034}), finish(); },
                      {"view part takes 64 bytes from offset 4034", "tile of 4096 bytes"}));
}

TEST_F(SharedMistakes, AViewIsAligned) {
  const Tensor bytes = kernel.view("bytes", tile, u8, {M, K}, {2});
  EXPECT_TRUE(
      refused([&] { kernel.view("words", bytes, f32, {K}, {4}), finish(); }, {"words starts at byte 6"}));
}

TEST_F(SharedMistakes, AShapeIsNotEmpty) {
  EXPECT_TRUE(refused([&] { kernel.shared("point", f32, {}); }, {"point has an empty shape"}));
  // The rank is wrong too.
  EXPECT_TRUE(refused([&] { kernel.shared("none", f32, {M}, {Indices{}}); }, {"none has an empty shape"}));
  EXPECT_TRUE(refused([&] { kernel.shared("line", f32, {K}, {Indices{tile_size(K) - 32}}), finish(); },
                      {"line has an empty shape"}));
}

TEST_F(SharedMistakes, PaddingDoesNotHideAnEmptyShape) {
  EXPECT_TRUE(refused([&] { kernel.shared("line", f32, {K}, {Indices{0}, 4}), finish(); },
                      {"line has an empty shape"}));
}

TEST_F(SharedMistakes, AShapeIsKnownAtCompileTime) {
  EXPECT_TRUE(refused([&] { kernel.shared("whole", f32, {K}, {Indices{size(K)}}), finish(); },
                      {"whole is not known at compile time"}));
}

TEST_F(SharedMistakes, ATileFitsItsTensor) {
  const Tensor narrow = kernel.shared("narrow", bf16, {M, K}, {Indices{64, 16}});
  EXPECT_TRUE(refused([&] { write(narrow, value), finish(); }, {"32 elements along K", "narrow only 16"}));
}

TEST_F(SharedMistakes, PaddingIsNoRoomForATile) {
  const Tensor narrow = kernel.shared("narrow", bf16, {M, K}, {Indices{64, 28}, 4});
  EXPECT_TRUE(refused([&] { write(narrow, value), finish(); }, {"32 elements along K", "narrow only 28"}));
}

TEST_F(SharedMistakes, TooMuchMemoryNamesBothNumbersAndTheLargestBuffers) {
  const int line = __LINE__ + 1;
  const Tensor huge = kernel.shared("huge", bf16, {M, K}, {.padding = 1768});
  write(tile, value);
  write(huge, value);
  write(y, read(tile) + read(huge));
  EXPECT_TRUE(refused([&] { finish(); },
                      {"needs 234496 bytes", "has 232448", "huge (230400 bytes), tile (4096 bytes)"}, line));
}

TEST_F(SharedMistakes, AReadOfWhatNothingWroteIsAFault) {
  write(y, read(tile));
  const std::string line = "shared_errors_test.cpp:" + std::to_string(__LINE__ - 1);
  const Kernel unwritten = kernel.finish();
  const Array x(bf16, {64, 32}), out(bf16, {64, 32});
  for (const char* device : {"cpu", "sim:sm_90a"}) {
    const auto launch = [&] { run(Device::open(device), unwritten, Schedule(), {{"x", x}, {"y", out}}); };
    EXPECT_THAT(error_of(launch, Error::Kind::fault), testing::HasSubstr(line));
  }
}

}  // namespace
}  // namespace swell::test
