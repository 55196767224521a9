// A GEMM with a producer, a ring of slots, a cluster and a staged result, whole and with one piece missing.
#include <gtest/gtest.h>

#include "builder.h"

namespace swell::test {
namespace {

using ir::vector_of;

enum class Damage {
  none,
  no_wait_for_full,
  no_wait_for_empty,
  release_before_products_end,
  too_many_bytes,
  too_few_bytes,
  no_last_wait_for_products,
  no_proxy_fence,
  no_wait_for_store,
  reuse_before_store_ends,
  no_last_cluster_barrier,
};

enum Line : int { kFetchA = 10, kFetchB, kWaitFull, kProduct, kRelease, kCast, kStage, kStore, kReuse };

constexpr int kM = 250, kN = 256, kK = 512;
constexpr int kTile = 128, kDepth = 64, kSteps = kK / kDepth, kSlots = 3, kConsumers = 8, kCluster = 2;
constexpr int kOperandBytes = kTile * kDepth * 2, kSlotBytes = 2 * kOperandBytes;
constexpr int kStaging = kSlots * kSlotBytes, kFull = kStaging + kTile * kTile * 2,
              kEmpty = kFull + kSlots * 8;

class Gemm : public ThreadBuilder {
 public:
  explicit Gemm(Damage damage)
      : ThreadBuilder(kConsumers + 1, kEmpty + kSlots * 8, kCluster), damage_(damage) {
    function.tensor_maps = {
        {buffer("a", a_bits_, bf16, {kM, kK}), {kK, kM}, {1, kK}, {kDepth, kTile}, 128},
        {buffer("b", b_bits_, bf16, {kN, kK}), {kK, kN}, {1, kK}, {kDepth, kTile / kCluster}, 128},
        {buffer("out", c, bf16, {kM, kN}), {kN, kM}, {1, kN}, {kTile, kTile}}};
    const Guards one_for_each_slot = {-wave, kSlots - 1 - lane};
    run(Opcode::mbarrier_init, {kFull + lane * 8}, ir::Bits{1}, one_for_each_slot);
    run(Opcode::mbarrier_init, {kEmpty + lane * 8}, ir::Bits{kConsumers * kCluster}, one_for_each_slot);
    run(Opcode::cluster_barrier);
    when(wave - kConsumers,
         [&] { loop(kSteps, {}, [&](const Expr& step, const Values&) { return produce(step); }); });
    when(kConsumers - 1 - wave, [&] { write_back(consume()); });
    if (damage != Damage::no_last_cluster_barrier) run(Opcode::cluster_barrier);
  }

  const std::vector<float> a = small_integers(kM * kK, 1), b = small_integers(kN * kK, 2);
  std::vector<std::uint16_t> c = std::vector<std::uint16_t>(kM * kN, 0xFFFF);

 private:
  Values produce(const Expr& step) {
    const Expr slot = step % kSlots, full = kFull + slot * 8, rank = workgroup % kCluster;
    const Guards elected = equals(lane, 0);
    if (damage_ != Damage::no_wait_for_empty)
      run(Opcode::mbarrier_wait, {kEmpty + slot * 8, (step / kSlots + 1) % 2});
    std::uint64_t bytes = damage_ == Damage::too_few_bytes ? kOperandBytes : kSlotBytes;
    if (damage_ == Damage::too_many_bytes) bytes += 16;
    at(kFetchA);
    run(Opcode::tensor_load, {slot * kSlotBytes, full, step * kDepth, rank * kTile}, ir::Transfer{0, 0},
        elected);
    run(Opcode::mbarrier_expect, {full, static_cast<std::int64_t>(bytes)}, {}, elected);
    at(kFetchB);
    run(Opcode::tensor_load,
        {slot * kSlotBytes + kOperandBytes + rank * (kOperandBytes / kCluster), full, step * kDepth,
         workgroup / kCluster * kTile + rank * (kTile / kCluster)},
        ir::Transfer{.buffer = 1, .map = 1, .multicast = true}, elected);
    return {};
  }

  /// Each step's products run on into the next, which releases their slot.
  ValueId consume() {
    const ir::Type type = vector_of(f32, kTile / 2);
    const ir::MatrixDescriptor descriptor{.stride_bytes = 1024, .swizzle_bytes = 128};
    const Values total = loop(kSteps, {constant(type, 0)}, [&](const Expr& step, Values sum) {
      const Expr slot = step % kSlots;
      at(kWaitFull);
      if (damage_ != Damage::no_wait_for_full)
        run(Opcode::mbarrier_wait, {kFull + slot * 8, step / kSlots % 2});
      run(Opcode::wgmma_fence);
      for (int k = 0; k < kDepth; k += 16) {
        const Expr start = slot * kSlotBytes + k * 2;
        sum[0] = at(kProduct).value(
            type, {Opcode::wgmma,
                   sum,
                   {(start + wave / 4 * (kOperandBytes / 2)) / 16, (start + kOperandBytes) / 16},
                   ir::Wgmma{bf16, kTile, descriptor, descriptor}});
      }
      run(Opcode::wgmma_commit);
      run(Opcode::wait_products, {}, ir::Pending{damage_ == Damage::release_before_products_end ? 2 : 1});
      at(kRelease);
      run(Opcode::mbarrier_arrive, {kEmpty + (step - 1) % kSlots * 8, lane}, {},
          {step - 1, kCluster - 1 - lane});
      return sum;
    });
    if (damage_ != Damage::no_last_wait_for_products) run(Opcode::wait_products, {}, ir::Pending{0});
    return total[0];
  }

  void write_back(ValueId sum) {
    at(kCast);
    const auto element = [&](std::uint64_t i) {
      return value({f32}, {Opcode::extract, {sum}, {}, ir::Bits{i}});
    };
    Values words;
    for (int i = 0; i < kTile / 2; i += 2) {
      const ValueId pair = value(vector_of(f32, 2), {Opcode::pack, {element(i), element(i + 1)}});
      words.push_back(value({u32}, {Opcode::bitcast, {value(vector_of(bf16, 2), {Opcode::cast, {pair}})}}));
    }
    at(kStage);
    for (int i = 0; i < kTile / 4; i += 4) {
      const Expr address = kStaging + (wave * 16 + lane % 16) * kTile * 2 + lane / 16 * 16 + i * 8;
      effect({Opcode::store_matrix, Values(&words[i], &words[i] + 4), {address}, ir::Access{}});
    }
    if (damage_ != Damage::no_proxy_fence) run(Opcode::proxy_fence);
    run(Opcode::barrier, {}, ir::Barrier{1, kConsumers});
    const Guards elected = equals(wave * 32 + lane, 0);
    at(kStore);
    run(Opcode::tensor_store, {kStaging, workgroup / kCluster * kTile, workgroup % kCluster * kTile},
        ir::Transfer{2, 2}, elected);
    run(Opcode::store_commit, {}, {}, elected);
    if (damage_ == Damage::no_wait_for_store) return;
    run(Opcode::store_wait, {}, ir::Pending{damage_ == Damage::reuse_before_store_ends ? 1 : 0}, elected);
    at(kReuse);
    store(words[0], kShared, kStaging, elected);
  }

  Damage damage_;
  std::vector<std::uint16_t> a_bits_ = narrowed(bf16, a), b_bits_ = narrowed(bf16, b);
};

std::string at(const std::string& operation, Line line) {
  return operation + " at kernel.cpp:" + std::to_string(line);
}

TEST(Pipeline, GivesTheExactProduct) {
  Gemm gemm(Damage::none);
  gemm.simulate(4);
  EXPECT_EQ(gemm.c, narrowed(bf16, product(gemm.a, gemm.b, kK)));
}

TEST(Pipeline, AProductMustWaitForItsSlotToFill) {
  expect_fault(Gemm(Damage::no_wait_for_full), kProduct, {"race", at("tensor_load", kFetchB)});
}

TEST(Pipeline, ACopyMustWaitForItsSlotToEmpty) {
  expect_fault(Gemm(Damage::no_wait_for_empty), kFetchA, {"race", "wave 8"});
}

TEST(Pipeline, ASlotIsInUseUntilItsProductsAreWaitedFor) {
  expect_fault(Gemm(Damage::release_before_products_end), kFetchA,
               {"race", at("wgmma", kProduct), "no wait"});
}

TEST(Pipeline, ExpectingTooManyBytesIsADeadlock) {
  expect_fault(Gemm(Damage::too_many_bytes), kWaitFull, {"deadlock", "16 bytes that no copy brings"});
}

TEST(Pipeline, ExpectingTooFewBytesLeavesACopyUnordered) {
  expect_fault(Gemm(Damage::too_few_bytes), kProduct, {"race", at("tensor_load", kFetchB)});
}

TEST(Pipeline, AResultInFlightMayNotBeRead) {
  expect_fault(Gemm(Damage::no_last_wait_for_products), kCast, {at("wgmma", kProduct), "still in flight"});
}

TEST(Pipeline, AStoreNeedsItsWritersProxyFence) {
  expect_fault(Gemm(Damage::no_proxy_fence), kStore, {at("store_matrix", kStage), "no proxy_fence"});
}

TEST(Pipeline, AStoresSourceIsInUseUntilItIsWaitedFor) {
  expect_fault(Gemm(Damage::reuse_before_store_ends), kReuse, {"race", at("tensor_store", kStore)});
}

TEST(Pipeline, AWorkgroupMayNotExitWithAStorePending) {
  expect_fault(Gemm(Damage::no_wait_for_store), kStore, {"may exit while the tensor_store"});
}

TEST(Pipeline, AWorkgroupMayNotExitWhileItsPeerCanSignalIt) {
  expect_fault(Gemm(Damage::no_last_cluster_barrier), kRelease, {"exit"});
}

}  // namespace
}  // namespace swell::test
