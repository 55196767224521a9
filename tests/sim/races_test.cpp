// What orders two accesses, and what does not.
#include <gtest/gtest.h>

#include "builder.h"

namespace swell::test {
namespace {

constexpr int kSignal = 1024;

class Races : public testing::Test, public ThreadBuilder {
 protected:
  Races() : ThreadBuilder(2) {}

  /// Each lane of wave `writer` writes its own word, at line 10.
  void write_words(int writer, int memory = kShared) {
    at(10);
    store(index({u32}, lane), memory, base_of(memory) + lane * 4, equals(wave, writer));
  }
  /// Each lane of wave `reader` reads another lane's word, at line 20.
  void read_words(int reader, int memory = kShared) {
    at(20);
    load({u32}, memory, base_of(memory) + (31 - lane) * 4, equals(wave, reader));
  }
  Expr base_of(int memory) { return memory == kShared ? Expr(0) : address(memory); }

  Guards first_lane_of(int number) const { return equals(wave * 32 + lane, number * 32); }
  void add_mbarrier(std::uint64_t arrivals) {
    run(Opcode::mbarrier_init, {kSignal}, ir::Bits{arrivals}, first_lane_of(0));
    barrier();
  }
  void arrive(const Guards& guards) { run(Opcode::mbarrier_arrive, {kSignal}, {}, guards); }
  void wait(int parity, const Guards& guards) { run(Opcode::mbarrier_wait, {kSignal, parity}, {}, guards); }

  std::vector<std::uint32_t> words = std::vector<std::uint32_t>(32);
  const int out = buffer("out", words, u32, {32});
};

TEST_F(Races, ABarrierOrdersWaves) {
  write_words(1);
  barrier();
  store(load({u32}, kShared, (31 - lane) * 4), out, address(out) + lane * 4, equals(wave, 0));
  simulate();
  EXPECT_EQ(words[3], 28);
}

TEST_F(Races, AReadThatHappensToRunAfterTheWriteIsStillARace) {
  write_words(0);
  read_words(1);
  expect_fault(*this, 20,
               {"race on bytes 124 to 127", "load at kernel.cpp:20 by lane 0 of wave 1",
                "store at kernel.cpp:10 by lane 31 of wave 0"});
}

TEST_F(Races, AWriteMustFollowEarlierReads) {
  write_words(0);
  barrier();
  read_words(1);
  write_words(0);
  expect_fault(*this, 10, {"race", "load at kernel.cpp:20"});
}

TEST_F(Races, NeighbouringBytesDoNotConflict) {
  store(index({u8}, wave), kShared, lane * 2 + wave);
  barrier();
  store(load({u32}, kShared, lane * 4, {15 - lane}), out, address(out) + lane * 4, equals(wave, 0));
  simulate();
  EXPECT_EQ(words[15], 0x0100'0100);
}

TEST_F(Races, LanesOfOneWaveNeedAWarpSync) {
  write_words(0);
  run(Opcode::warp_sync);
  read_words(0);
  EXPECT_NO_THROW(simulate());
  write_words(0);
  expect_fault(*this, 10, {"race", "lane 0 of wave 0", "load at kernel.cpp:20 by lane 31 of wave 0"});
}

TEST_F(Races, TwoLanesMayNotWriteOneWord) {
  at(10);
  store(index({u32}, lane), kShared, lane / 2 * 4, equals(wave, 0));
  expect_fault(*this, 10, {"race on bytes 0 to 3", "lane 1 of", "lane 0 of"});
}

TEST_F(Races, AnElectedArrivalPublishesOtherLanesAfterAWarpSync) {
  add_mbarrier(1);
  write_words(1);
  run(Opcode::warp_sync);
  arrive(first_lane_of(1));
  wait(0, equals(wave, 0));
  read_words(0);
  EXPECT_NO_THROW(simulate());
  std::erase_if(function.body.ops, [](const ir::Op& op) { return op.code == Opcode::warp_sync; });
  expect_fault(*this, 20, {"race", "store at kernel.cpp:10 by lane 31"});
}

TEST_F(Races, AWaitInOneLaneOrdersOnlyThatLane) {
  add_mbarrier(32);
  write_words(1);
  arrive(equals(wave, 1));
  wait(0, first_lane_of(0));
  read_words(0);
  expect_fault(*this, 20, {"race", "load at kernel.cpp:20 by lane 1 of"});
}

TEST_F(Races, AWaitOnTheOddParityOfAFreshMbarrierPassesAndOrdersNothing) {
  add_mbarrier(64);
  write_words(0);
  arrive(equals(wave, 0));
  wait(1, equals(wave, 1));
  read_words(1);
  expect_fault(*this, 10, {"race", "load at kernel.cpp:20"});
}

TEST_F(Races, AWaitThatTheNextPhaseCanOvertakeIsReported) {
  add_mbarrier(1);
  at(7);
  wait(1, equals(wave, 1));
  arrive(first_lane_of(0));
  expect_fault(*this, 7, {"possible deadlock", "wave 1"});
}

TEST_F(Races, AnMbarrierMustBeInitialised) {
  at(7);
  arrive({});
  expect_fault(*this, 7, {"address 1024", "not initialised"});
}

TEST_F(Races, AnMbarriersInitialisationMustHappenBeforeItsUse) {
  at(6);
  run(Opcode::mbarrier_init, {kSignal}, ir::Bits{1}, first_lane_of(0));
  at(7);
  arrive(first_lane_of(1));
  expect_fault(*this, 7, {"race", "mbarrier_init at kernel.cpp:6"});
}

TEST_F(Races, AnMbarrierMayNotBeOverwritten) {
  add_mbarrier(1);
  store(constant({u32}, 0), kShared, kSignal, first_lane_of(0));
  at(7);
  arrive(first_lane_of(0));
  expect_fault(*this, 7, {"overwritten"});
}

TEST_F(Races, ABarrierThatAWaveSkipsIsADeadlock) {
  at(8);
  when(wave - 1, [&] { barrier(); });
  expect_fault(*this, 8, {"deadlock", "wave 0 of workgroup 0: exited", "wave 1 of", "1 of 2 waves"});
}

TEST_F(Races, AMissingArrivalIsADeadlock) {
  add_mbarrier(3);
  arrive(equals(lane, 0));
  at(8);
  wait(0, {});
  expect_fault(*this, 8, {"deadlock", "wave 0, 1 of workgroup 0", "lacks 1 of 3 arrivals"});
}

TEST_F(Races, GlobalMemoryIsOrderedWithinAWorkgroupOnly) {
  when(-workgroup, [&] { write_words(0, out); });
  barrier();
  at(20);
  load({u32}, out, address(out) + lane * 4);
  EXPECT_NO_THROW(simulate(1));
  function.grid.cluster = 2;
  expect_fault(*this, 20, {"race", "of 'out'", "workgroup 1", "store at kernel.cpp:10"});
}

TEST_F(Races, WavesRaceInGlobalMemoryToo) {
  write_words(0, out);
  read_words(1, out);
  expect_fault(*this, 20, {"race on bytes 124 to 127 of 'out'"});
}

TEST_F(Races, WorkgroupsOnDifferentCoresMayNotWriteTheSameBytes) {
  write_words(0, out);
  expect_fault([&] { simulate(2); }, 10, {"race", "workgroup 0", "workgroup 1"});
}

TEST_F(Races, AnInputThatIsTheOutputsMemoryCanRace) {
  write_words(0, out);
  read_words(1, buffer("x", words, u32, {32}));
  expect_fault(*this, 20, {"race", "of 'x'"});
}

TEST_F(Races, VolatileAccessesDoNotRace) {
  effect(
      {Opcode::store, {constant({u32}, 5)}, {address(out)}, ir::Access{.buffer = out, .is_volatile = true}});
  simulate(4);
  EXPECT_EQ(words[0], 5);
}

}  // namespace
}  // namespace swell::test
