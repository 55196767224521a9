// In a loop, a global address is a start plus a running offset.
#include <algorithm>
#include <cmath>
#include <set>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/lowered.h"
#include "common/numbers.h"
#include "ir/walk.h"

namespace swell::test {
namespace {

using ir::Opcode;

/// How the addresses of a loop's global accesses and bulk copies come about.
struct Addressing {
  /// The loop's carried values that they use.
  std::set<ir::ValueId> offsets;
  /// What is added to each of those in a step, where that is a constant.
  std::set<std::uint64_t> strides;
  bool uses_counter = false, only_adds = true;
};

Addressing addressing_of(ir::Function thread) {
  const ir::Block& body = loop_over(thread, K).regions.front();
  const ir::Definitions inside = ir::definitions(body), everywhere = ir::definitions(thread.body);
  Addressing found;
  const std::function<void(ir::ValueId)> trace = [&](ir::ValueId value) {
    if (inside.contains(value)) {
      const ir::Op& op = *inside.at(value);
      found.only_adds = found.only_adds && (op.code == Opcode::add || op.code == Opcode::cast);
      ir::for_each_use(op, trace);
    }
    const auto place = std::ranges::find(body.arguments, value) - body.arguments.begin();
    found.uses_counter = found.uses_counter || place == 0;
    if (place == 0 || place == std::ssize(body.arguments)) return;
    found.offsets.insert(value);
    const ir::Op& advance = *inside.at(body.ops.back().operands[place - 1]);
    if (const ir::Op* stride = ir::defined_by(everywhere, advance.operands.back(), Opcode::constant))
      found.strides.insert(stride->get<ir::Bits>().value);
  };
  ir::walk(body, [&](const ir::Op& op) {
    const auto* access = std::get_if<ir::Access>(&op.attribute);
    if (op.code == Opcode::bulk_load || (access != nullptr && access->buffer != ir::kSharedMemory))
      index::for_each_symbol(op.indices.back(), trace);
  });
  return found;
}

void expect_running_offsets(const ir::Function& thread, std::size_t count,
                            const std::set<std::uint64_t>& strides) {
  const Addressing found = addressing_of(thread);
  EXPECT_FALSE(found.uses_counter);
  EXPECT_TRUE(found.only_adds);
  EXPECT_EQ(found.offsets.size(), count);
  EXPECT_EQ(found.strides, strides);
}

Schedule decoding() {
  return Schedule()
      .tile({{M, 16}, {N, 64}, {K, 256}})
      .waves({{N, 4}})
      .assume(N % 64 == 0)
      .assume(K % 256 == 0);
}

TEST(Addresses, RunOnThroughShuffledLayoutsWithAnySizes) {
  const Kernel kernel = matmul({Format::mxfp4, DataLayout::shuffled, ScaleLayout::shuffled});
  for (const std::vector<DimValue>& shape : {std::vector<DimValue>{{M, 1024}, {N, 1024}, {K, 8192}}, {}}) {
    for (const int ahead : {0, 1, 3}) {
      SCOPED_TRACE(ahead);
      expect_running_offsets(
          lower(kernel, decoding().stage({"a", "b"}, {Memory::registers, ahead}), shape).thread, 3,
          {256, 512, 2048});
    }
  }
}

TEST(Addresses, OfOneStrideShareOneOffset) {
  expect_running_offsets(lower(matmul(), decoding().tile({{K, 64}})).thread, 1, {128});
}

TEST(Addresses, OfBulkCopiesRunOn) {
  for (const Role by : {Role::all, Role::producer}) {
    ir::Function thread = lower(matmul({Format::mxfp4, DataLayout::sm90_native}),
                                decoding().stage({"a", "b"}, {.ahead = 2, .by = by}))
                              .thread;
    // Of two roles, keep the producers'.
    if (by == Role::producer) {
      for (ir::Op& op : thread.body.ops) {
        if (std::holds_alternative<ir::Roles>(op.attribute)) op.regions.front() = {};
      }
    }
    expect_running_offsets(thread, 1, {4 * 17 * 128});
  }
}

TEST(Addresses, OfWritesRunOnByAStrideFromTheLaunch) {
  KernelBuilder kernel("transpose");
  const Tensor x = kernel.input("x", f32, {M, K}), y = kernel.output("y", f32, {K, M});
  iterate(K, [&] { write(y, read(x)); });
  expect_running_offsets(lower(kernel.finish(), Schedule().tile({{M, 32}, {K, 16}})).thread, 2, {64});
}

TEST(Addresses, ComeFromTheCounterWhenLinearizingIsOff) {
  const Addressing found = addressing_of(lower(matmul(), decoding().tile({{K, 64}}).linearize(false)).thread);
  EXPECT_TRUE(found.uses_counter);
  EXPECT_TRUE(found.offsets.empty());
}

SWELL_DEVICE_SUITE(LoopAddresses);

TEST_P(LoopAddresses, ThatAreNotAffineStayRight) {
  constexpr int kRows = 9, kSteps = 11;
  const Numbers x = integers(i32, {kRows, 70}, 1, -1000, 1000), order = integers(i32, {kSteps}, 2, -1, kRows);
  KernelBuilder kernel("wander");
  const Tensor input = kernel.input("x", i32, {M, N}), rows = kernel.input("order", i32, {L});
  const Tiles total = repeat(2, size(L), {zeros(i32, {N})}, [&](const Index& i, const Tiles& so_far) {
    Tile value = so_far[0];
    for (const Index& row : {min(i, 5), i % 3, i * i / 8, 7 - i, Index(read(rows, {.at = {{L, i}}}))})
      value = value * 3 + read(input, {.at = {{M, row}, {N, position(N) + i}}});
    return Tiles{value & 0xFFFF};
  });
  write(kernel.output("y", i32, {N}), total[0]);
  const Kernel wander = kernel.finish();
  const Array expected = tabulate(i32, {70}, [&](int n) {
    std::int64_t value = 0;
    for (int i = 2; i < kSteps; ++i, value &= 0xFFFF) {
      for (const int row : {std::min(i, 5), i % 3, i * i / 8, 7 - i, static_cast<int>(order(i))})
        value = value * 3 + (row < 0 || row >= kRows || n + i >= 70 ? 0 : std::lround(x(row, n + i)));
    }
    return value;
  });
  for (const int ahead : {0, 2}) {
    Array y = poisoned(i32, {70});
    run(wander, Schedule().tile({{N, 32}}).stage({"x"}, {Memory::registers, ahead}),
        {{"x", x}, {"order", order}, {"y", y}}, {{M, N}});
    EXPECT_TRUE(same_bits(y, expected));
  }
}

TEST_P(LoopAddresses, PastTheLastStepAreNeverRead) {
  // With these sizes no read needs a mask, and the simulator reports any that leaves its tensor.
  for (const int k : {16, 32, 80}) {
    const Array a = integers(bf16, {64, k}, 3), b = integers(bf16, {8, k}, 4);
    const Schedule schedule =
        Schedule().tile({{K, 16}}).assume(K % 16 == 0).stage({"a", "b"}, {Memory::registers, 3});
    for (const std::vector<Dim>& dynamic : {std::vector<Dim>(), {K}}) {
      Array c = poisoned(f32, {64, 8});
      run(matmul(), schedule, {{"a", a}, {"b", b}, {"c", c}}, {dynamic});
      EXPECT_TRUE(same_bits(c, product_of(a, b)));
    }
  }
}

}  // namespace
}  // namespace swell::test
