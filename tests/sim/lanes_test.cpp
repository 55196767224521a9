// What single waves do: arithmetic, vectors, control flow and accesses.
#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "builder.h"
#include "common/errors.h"

namespace swell::test {
namespace {

using ir::vector_of;

class Lanes : public testing::Test, public ThreadBuilder {
 protected:
  Lanes() : ThreadBuilder(1) {}

  /// Stores one word from each lane.
  void give(ValueId word) { store(word, out, address(out) + lane * 4); }
  void expect_words(const std::function<std::uint32_t(std::uint32_t)>& of_lane) {
    simulate();
    for (std::uint32_t i = 0; i < 32; ++i) EXPECT_EQ(words[i], of_lane(i)) << "lane " << i;
  }

  std::vector<std::uint32_t> words = std::vector<std::uint32_t>(32, 0xDEAD);
  const int out = buffer("out", words, u32, {32});
};

TEST_F(Lanes, LoopsCarryValuesAllAtOnce) {
  const Values last = loop(5, {index({u32}, lane), constant({u32}, 1)}, [&](const Expr&, const Values& pair) {
    return Values{pair[1], value({u32}, {Opcode::add, pair})};
  });
  give(last[1]);
  expect_words([](std::uint32_t i) { return 5 * i + 8; });
}

TEST_F(Lanes, ShuffleTakesAnotherLanesValue) {
  give(value({u32}, {Opcode::shuffle, {index({u32}, lane * 3)}, {}, ir::Bits{5}}));
  expect_words([](std::uint32_t i) { return (i ^ 5) * 3; });
}

TEST_F(Lanes, PairsComputeElementByElementWithTheFirstInTheLowHalf) {
  const ValueId number = value({f32}, {Opcode::cast, {index({i32}, lane)}});
  const ValueId wide = value(vector_of(f32, 2), {Opcode::pack, {number, constant({f32}, 0x3F80'0000)}});
  const ValueId pair = value(vector_of(bf16, 2), {Opcode::cast, {wide}});
  const ValueId twice =
      value(vector_of(bf16, 2), {Opcode::multiply, {pair, constant(vector_of(bf16, 2), 0x4000)}});
  give(value({u32}, {Opcode::bitcast, {twice}}));
  expect_words([](std::uint32_t i) { return 0x4000'0000U | narrowed(bf16, {2.0F * i})[0]; });
}

TEST_F(Lanes, AWordSplitsIntoAPair) {
  const ValueId pair = value(vector_of(u16, 2), {Opcode::bitcast, {index({u32}, lane * 0x10000 + 9)}});
  give(value({u32}, {Opcode::cast, {value({u16}, {Opcode::extract, {pair}, {}, ir::Bits{1}})}}));
  expect_words([](std::uint32_t i) { return i; });
}

TEST_F(Lanes, AVectorLoadGivesZerosInLanesThatAreOff) {
  std::vector<std::uint32_t> x(40);
  std::iota(x.begin(), x.end(), 1);
  const int in = buffer("x", x, u32, {40});
  const ValueId vector = load(vector_of(u32, 4), in, address(in) + lane * 16, {9 - lane});
  give(value({u32}, {Opcode::extract, {vector}, {}, ir::Bits{2}}));
  expect_words([](std::uint32_t i) { return i < 10 ? 4 * i + 3 : 0; });
}

TEST_F(Lanes, OneLaneIsElected) {
  const ValueId elected = value({Scalar::boolean}, {Opcode::elect});
  effect({Opcode::store, {constant({u32}, 1)}, {address(out) + lane * 4}, ir::Access{out}, {}, elected});
  simulate();
  EXPECT_EQ(std::ranges::count(words, 1), 1);
}

TEST_F(Lanes, AtomicsOfAllWorkgroupsAddUpWithoutARace) {
  const ValueId count = value({i32}, {.code = Opcode::hardware, .attribute = ir::Hardware::workgroup_count});
  value({u32},
        {Opcode::atomic_add, {index({u32}, symbol(count) + workgroup)}, {address(out)}, ir::Access{out}});
  simulate(10);
  EXPECT_EQ(words[0], 0xDEAD + 32 * (100 + 45));
}

TEST_F(Lanes, LanesMayNotDisagreeOnABranch) {
  at(4).when(15 - lane, [] {});
  expect_fault(*this, 4, {"disagree on a branch's condition", "lane 16"});
}

TEST_F(Lanes, LanesMayNotDisagreeOnALoopsBound) {
  at(4).loop(lane, {}, [](const Expr&, const Values&) { return Values{}; });
  expect_fault(*this, 4, {"disagree on a loop's bound"});
}

TEST_F(Lanes, AWaveWideOperationNeedsEveryLane) {
  at(4);
  run(Opcode::warp_sync, {}, {}, {15 - lane});
  expect_fault(*this, 4, {"needs every lane"});
}

TEST_F(Lanes, ThePaddingOfARowIsOutsideTheTensor) {
  std::vector<std::uint32_t> x(32 * 4);
  const int in = buffer("x", x, u32, {32, 3}, {4, 1});
  load(vector_of(u32, 2), in, address(in) + lane * 16);
  simulate();
  at(6);
  load(vector_of(u32, 2), in, address(in) + lane * 16 + 8);
  expect_fault(*this, 6, {"8 bytes at byte 8 of 'x'", "outside", "u32[32, 3]"});
}

TEST_F(Lanes, AViewMayRunBackwardsAndRepeat) {
  std::vector<std::uint32_t> x(64);
  std::iota(x.begin(), x.end(), 0);
  const int in = add_buffer("x", {&x[62], u32, {5, 32}, {0, -2}});
  give(load({u32}, in, address(in) - lane * 8));
  expect_words([](std::uint32_t i) { return 62 - 2 * i; });
  at(6);
  load({u32}, in, address(in) - 4);
  expect_fault(*this, 6, {"outside"});
}

TEST_F(Lanes, AMisalignedVectorIsAFault) {
  at(6);
  load(vector_of(u32, 4), out, address(out) + 8);
  expect_fault(*this, 6, {"not aligned to 16"});
}

TEST_F(Lanes, AnAccessOutsideTheArenaIsAFault) {
  at(6);
  store(constant({u32}, 0), kShared, 3972 + lane * 4);
  expect_fault(*this, 6, {"shared address 4096", "outside the 4096 bytes"});
}

TEST_F(Lanes, UnwrittenBytesMayBeMaskedAway) {
  store(index({u16}, lane), kShared, lane * 4);
  at(3);
  const ValueId word = load({u32}, kShared, lane * 4);
  give(value({u32}, {Opcode::bit_and, {word, constant({u32}, 0xFFFF)}}));
  expect_words([](std::uint32_t i) { return i; });
  at(5);
  give(value({u32}, {Opcode::shift_right, {word, constant({u32}, 8)}}));
  expect_fault(*this, 5, {"load at kernel.cpp:3", "nothing wrote", "global memory"});
}

TEST_F(Lanes, UnwrittenBytesAreFollowedThroughSharedMemoryToAnAddress) {
  at(3);
  store(load({u32}, kShared, lane * 4), kShared, 128 + lane * 4);
  at(4);
  const ValueId again = load({u32}, kShared, 128 + lane * 4);
  const ValueId never = constant({Scalar::boolean}, 0);
  give(value({u32}, {Opcode::select, {never, again, constant({u32}, 2)}}));
  expect_words([](std::uint32_t) { return 2; });
  at(5);
  load({u32}, kShared, symbol(again) % 4 * 4);
  expect_fault(*this, 5, {"load at kernel.cpp:3", "an address"});
}

TEST_F(Lanes, UnwrittenBytesMayNotDecideABranch) {
  at(3);
  const Expr flag = symbol(load({i32}, kShared, 0));
  at(4).when(flag, [] {});
  expect_fault(*this, 4, {"load at kernel.cpp:3", "a branch's condition"});
}

TEST_F(Lanes, AnOperationOfAnotherLevelIsAnInternalError) {
  run(Opcode::acquire);
  EXPECT_THAT(error_of([&] { simulate(); }, Error::Kind::internal), testing::HasSubstr("acquire"));
}

TEST(StoreMatrix, WritesFourMatricesOrTheirTransposes) {
  for (const bool transposed : {false, true}) {
    std::vector<std::uint16_t> rows(256);
    ThreadBuilder kernel(1);
    const int out = kernel.buffer("out", rows, u16, {256});
    // Each element is 64 * matrix + 8 * row + column.
    Values registers;
    for (int matrix = 0; matrix < 4; ++matrix) {
      registers.push_back(kernel.index({u32}, (kernel.lane * 2 + matrix * 64) * 0x10001 + 0x10000));
    }
    kernel.effect(
        {Opcode::store_matrix, registers, {kernel.lane * 32}, ir::Access{.transposed = transposed}});
    kernel.run(Opcode::warp_sync);
    kernel.store(kernel.load(vector_of(u32, 4), kShared, kernel.lane * 32), out,
                 kernel.address(out) + kernel.lane * 16);
    kernel.simulate();
    for (int i = 0; i < 256; ++i) EXPECT_EQ(rows[i], transposed ? i / 64 * 64 + i % 8 * 8 + i / 8 % 8 : i);
  }
}

}  // namespace
}  // namespace swell::test
