// Neighbouring accesses merge, whether sizes are compiled in or only assumed to divide.
#include <gmock/gmock.h>

#include <map>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/lowered.h"
#include "common/matrices.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

/// How many accesses there are of each width in bytes.
using Widths = std::map<int, int>;

Widths widths_of(ir::Function& thread, ir::Block& block, ir::Opcode code, const std::string& buffer) {
  Widths widths;
  for (const ir::Op* op : find_ops(block, code)) {
    const int number = op->get<ir::Access>().buffer;
    if (number == ir::kSharedMemory || thread.buffers[number].name != buffer) continue;
    const ir::Type& type = thread.type(op->results.empty() ? op->operands.front() : op->result());
    ++widths[type.width * byte_size(type.element)];
  }
  return widths;
}

/// The loads of one step, by buffer.
std::map<std::string, Widths> loads_per_step(const Packing& b, const Schedule& schedule,
                                             const std::vector<DimValue>& shape = {}) {
  ir::Function thread = lower(matmul(b), schedule, shape).thread;
  std::map<std::string, Widths> loads;
  for (const ir::Buffer& buffer : thread.buffers)
    loads[buffer.name] =
        widths_of(thread, loop_over(thread, K).regions.front(), ir::Opcode::load, buffer.name);
  return loads;
}

Schedule assuming(Schedule schedule) {
  return schedule.assume(M % 32 == 0).assume(N % 32 == 0).assume(K % 256 == 0);
}

/// The weights are the instruction's first operand, which lies in registers, or else its second.
Schedule weights_first() { return Schedule().tile({{M, 16}, {N, 128}, {K, 256}}).waves({{N, 8}}); }
Schedule weights_second() {
  return Schedule().tile({{M, 64}, {N, 32}, {K, 256}}).waves({{M, 4}}).stage({"a"});
}

constexpr Packing kShuffled = {Format::mxfp4, DataLayout::shuffled, ScaleLayout::shuffled};

Kernel doubling(Scalar type) {
  KernelBuilder kernel("double");
  write(kernel.output("y", type, {M, N}), read(kernel.input("x", type, {M, N})) * 2);
  return kernel.finish();
}

TEST(WideAccesses, AssumedSizesGiveTheLoadsOfKnownSizes) {
  for (const Packing& packing : {kShuffled, Packing{Format::mxfp4, DataLayout::sm90_native}}) {
    for (const Schedule& schedule :
         {weights_first(), weights_first().stage({"b"}, {Memory::registers, 1}), weights_second(),
          weights_second().stage({"b"}, {Memory::registers, 2})}) {
      const auto known = loads_per_step(packing, schedule, {{M, 1024}, {N, 1024}, {K, 8192}});
      EXPECT_FALSE(known.at("b").empty());
      EXPECT_EQ(loads_per_step(packing, assuming(schedule)), known) << to_string(schedule);
    }
  }
}

TEST(WideAccesses, TakeAllOfAThreadsNeighbours) {
  // Of 256 threads, each has 32 bytes of a and 64 of b's codes, and a word of scales for every 16 of those.
  const auto native = loads_per_step({Format::mxfp4, DataLayout::sm90_native}, assuming(weights_first()));
  EXPECT_EQ(native.at("a"), (Widths{{16, 2}}));
  EXPECT_EQ(native.at("b"), (Widths{{4, 4}, {16, 4}}));
  // Of 128 threads, each decodes runs of 8 codes.
  const auto shuffled = loads_per_step(kShuffled, assuming(weights_second()));
  EXPECT_EQ(shuffled.at("b"), (Widths{{4, 8}}));
  EXPECT_EQ(shuffled.at("b_scale"), (Widths{{2, 4}}));
}

TEST(WideAccesses, MergeUnderOneMask) {
  ir::Function thread = lower(doubling(f16), Schedule().tile({{M, 16}, {N, 128}}).assume(N % 8 == 0)).thread;
  for (const auto& [code, buffer] : {std::pair(ir::Opcode::load, "x"), {ir::Opcode::store, "y"}}) {
    EXPECT_EQ(widths_of(thread, thread.body, code, buffer), (Widths{{16, 2}}));
    for (const ir::Op* access : find_ops(thread.body, code)) EXPECT_NE(access->mask, ir::kNoValue);
  }
}

TEST(WideAccesses, AreAsWideAsCanBeProvedAndSayWhatWasMissing) {
  for (const int divisor : {1, 2, 4}) {
    ir::Function thread =
        lower(doubling(f16), Schedule().tile({{M, 8}, {N, 128}}).assume(N % divisor == 0)).thread;
    EXPECT_EQ(widths_of(thread, thread.body, ir::Opcode::load, "x"), (Widths{{2 * divisor, 8 / divisor}}));
    EXPECT_THAT(thread.notes,
                testing::Contains(testing::HasSubstr("x is accessed " + std::to_string(2 * divisor))));
  }
}

TEST(WideAccesses, StayApartWhenCoalescingIsOff) {
  ir::Function thread =
      lower(doubling(f32), Schedule().tile({{M, 8}, {N, 128}}).coalesce(false), {{M, 8}, {N, 128}}).thread;
  EXPECT_EQ(widths_of(thread, thread.body, ir::Opcode::load, "x"), (Widths{{4, 8}}));
  EXPECT_EQ(widths_of(thread, thread.body, ir::Opcode::store, "y"), (Widths{{4, 8}}));
}

class WideReads : public DeviceTest {
 protected:
  void check(const Schedule& schedule, int m, int n, int k) const {
    const Array a = integers(bf16, {m, k}, 1, -2, 2);
    const PackedMatrix b = pack(random_mxfp4(n, k, 2, 124, 129), kShuffled.layout, kShuffled.scale_layout);
    Array c = poisoned(f32, {m, n});
    run(matmul(kShuffled), schedule, {{"a", a}, {"b", b}, {"c", c}}, {{M, N, K}});
    EXPECT_TRUE(same_bits(c, product_of(a, dequantize(b)))) << to_string(schedule);
  }
};
SWELL_ON_EVERY_DEVICE(WideReads);

TEST_P(WideReads, AreRightWhereTheLastTileIsMasked) {
  check(assuming(weights_first().stage({"b"}, {Memory::registers, 1})), 32, 160, 768);
  check(assuming(weights_second().tile({{N, 64}})), 32, 160, 512);
}

TEST_P(WideReads, AreRightWithNoAssumptionWhereKEndsInsideAScaleWord) {
  check(weights_first().tile({{K, 128}}).stage({"b"}, {Memory::registers, 1}), 3, 41, 288);
  check(weights_second().tile({{K, 128}}), 3, 41, 2880);
}

TEST_P(WideReads, GiveTheSameBitsWithEitherOptimizationOff) {
  const Schedule schedule = assuming(weights_second().tile({{K, 128}}).stage({"b"}, {Memory::registers, 1}));
  check(Schedule(schedule).coalesce(false), 32, 96, 512);
  check(Schedule(schedule).linearize(false), 32, 96, 512);
}

}  // namespace
}  // namespace swell::test
