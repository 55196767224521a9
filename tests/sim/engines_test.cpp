// The copy engine's and the tensor cores' layouts, and the rules for the latter's registers.
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "builder.h"

namespace swell::test {
namespace {

using ir::vector_of;

constexpr int kSignal = 32768;

/// One warpgroup.
class Engines : public testing::Test, public ThreadBuilder {
 protected:
  Engines() : ThreadBuilder(4, kSignal + 8) {
    run(Opcode::mbarrier_init, {kSignal}, ir::Bits{1}, first);
    barrier();
  }

  /// Starts to copy a box of a row-major matrix. Shapes and coordinates have the column first.
  void fetch(int source, const Shape& box, int swizzle_bytes, std::int64_t target, int column = 0,
             int row = 0) {
    const Shape& shape = launch.buffers[source].shape;
    function.tensor_maps.push_back({source, {shape[1], shape[0]}, {1, shape[1]}, box, swizzle_bytes});
    const ir::Transfer transfer{source, static_cast<int>(function.tensor_maps.size()) - 1};
    run(Opcode::tensor_load, {target, kSignal, column, row}, transfer, first);
  }
  void await(std::uint64_t bytes) {
    run(Opcode::mbarrier_expect, {kSignal, static_cast<std::int64_t>(bytes)}, {}, first);
    run(Opcode::mbarrier_wait, {kSignal, 0});
  }
  /// Runs the kernel, and gives the start of shared memory.
  std::vector<std::uint32_t> arena(std::int64_t bytes) {
    std::vector<std::uint32_t> words(bytes / 4);
    const int out = buffer("out", words, u32, {bytes / 4});
    const Guards inside = {bytes - 1 - thread * 16};
    store(load(vector_of(u32, 4), kShared, thread * 16, inside), out, address(out) + thread * 16, inside);
    simulate();
    return words;
  }

  void finish_products() {
    run(Opcode::wgmma_commit);
    run(Opcode::wait_products, {}, ir::Pending{0});
  }
  /// The 64 rows of `columns` that the accumulators hold.
  std::vector<float> result_of(ValueId accumulator, int columns) {
    std::vector<float> c(64 * columns);
    const int out = buffer("out", c, f32, {64, columns});
    for (int i = 0; i < columns / 2; ++i) {
      const Expr row = wave * 16 + lane / 4 + (i % 4 < 2 ? 0 : 8), column = lane % 4 * 2 + i % 2 + i / 4 * 8;
      store(value({f32}, {Opcode::extract, {accumulator}, {}, ir::Bits{static_cast<std::uint64_t>(i)}}), out,
            address(out) + (row * columns + column) * 4);
    }
    simulate();
    return c;
  }

  /// A product of 8 columns with a in registers and b at the start of shared memory, at line 30.
  ValueId small_product(ValueId accumulator, ValueId a) {
    const ir::Wgmma form{.n = 8, .b = {.stride_bytes = 256, .swizzle_bytes = 32}};
    return at(30).value(vector_of(f32, 4), {Opcode::wgmma, {accumulator, a}, {0}, form});
  }
  ValueId pinned_zeros(Scalar type) {
    return at(20).value(vector_of(type, 4), {Opcode::pin, {constant(vector_of(type, 4), 0)}});
  }

  const Expr thread = wave * 32 + lane;
  const Guards first = equals(thread, 0);
};

std::vector<std::uint32_t> counting(int count) {
  std::vector<std::uint32_t> words(count);
  std::iota(words.begin(), words.end(), 1);
  return words;
}

TEST_F(Engines, ABulkLoadMovesItsBytes) {
  std::vector<std::uint32_t> x = counting(12);
  const int in = buffer("x", x, u32, {12});
  run(Opcode::bulk_load, {0, kSignal, address(in) + 16}, ir::Transfer{.buffer = in, .bytes = 32}, first);
  await(32);
  EXPECT_THAT(arena(32), testing::ElementsAre(5, 6, 7, 8, 9, 10, 11, 12));
}

TEST_F(Engines, ABulkLoadMayNotPassItsTensorsEnd) {
  std::vector<std::uint32_t> x = counting(12);
  const int in = buffer("x", x, u32, {11});
  at(4);
  run(Opcode::bulk_load, {0, kSignal, address(in)}, ir::Transfer{.buffer = in, .bytes = 48}, first);
  expect_fault(*this, 4, {"48 bytes", "outside"});
}

TEST_F(Engines, ATensorLoadFillsInZeros) {
  std::vector<std::uint32_t> x = counting(16);
  fetch(buffer("x", x, u32, {2, 8}), {8, 2}, 0, 0, 4, -1);
  function.tensor_maps.back().shape[0] = 7;
  await(64);
  EXPECT_THAT(arena(64), testing::ElementsAre(0, 0, 0, 0, 0, 0, 0, 0, 5, 6, 7, 0, 0, 0, 0, 0));
}

TEST_F(Engines, ATensorLoadStartsAtAnAlignedColumn) {
  std::vector<std::uint32_t> x = counting(16);
  at(4);
  fetch(buffer("x", x, u32, {2, 8}), {4, 2}, 0, 0, 1);
  expect_fault(*this, 4, {"not aligned to 16"});
}

class Swizzles : public Engines, public testing::WithParamInterface<int> {
 protected:
  /// Fetches a 64 x 64 matrix of 16-bit numbers as panels, each as wide as the swizzle and 64 rows long.
  void fetch_panels(int source, std::int64_t target) {
    for (int column = 0; column < 64; column += width)
      fetch(source, {width, 64}, pitch, target + column * 128, column);
  }
  /// In units of 16 bytes, where the 16 values of k from `k` on start.
  std::int64_t start_of(int k, bool transposed) const {
    return (transposed ? k * pitch : k / width * 64 * pitch + k % width * 2) / 16;
  }

  void expect_product(Scalar element, bool a_transposed, bool b_transposed) {
    const std::vector<float> a = small_integers(64 * 64, 1), b = small_integers(64 * 64, 2);
    const auto stored = [&](const std::vector<float>& matrix, bool transposed) {
      std::vector<float> turned(matrix.size());
      for (std::size_t i = 0; i < matrix.size(); ++i) turned[i] = matrix[i % 64 * 64 + i / 64];
      return narrowed(element, transposed ? turned : matrix);
    };
    std::vector<std::uint16_t> a_bits = stored(a, a_transposed), b_bits = stored(b, b_transposed);
    fetch_panels(buffer("a", a_bits, element, {64, 64}), 0);
    fetch_panels(buffer("b", b_bits, element, {64, 64}), 8192);
    await(16384);
    const ir::Wgmma form{element,
                         64,
                         {64 * pitch, 8 * pitch, pitch, a_transposed},
                         {64 * pitch, 8 * pitch, pitch, b_transposed}};
    ValueId sum = constant(vector_of(f32, 32), 0);
    run(Opcode::wgmma_fence);
    for (int k = 0; k < 64; k += 16) {
      sum = value(vector_of(f32, 32),
                  {Opcode::wgmma, {sum}, {start_of(k, a_transposed), 512 + start_of(k, b_transposed)}, form});
    }
    finish_products();
    EXPECT_EQ(result_of(sum, 64), product(a, b, 64));
  }

  const int pitch = GetParam(), width = pitch / 2;
};

TEST_P(Swizzles, PermuteTheChunksOfEach128Bytes) {
  std::vector<std::uint32_t> x = counting(256);
  fetch(buffer("x", x, u32, {1024 / pitch, pitch / 4}), {pitch / 4, 1024 / pitch}, pitch, 0);
  await(1024);
  const std::vector<std::uint32_t> words = arena(1024);
  std::vector<int> last_line;
  for (int chunk = 56; chunk < 64; ++chunk) last_line.push_back(static_cast<int>(words[chunk * 4] / 4) - 56);
  const std::map<int, std::vector<int>> expected = {
      {32, {1, 0, 3, 2, 5, 4, 7, 6}}, {64, {3, 2, 1, 0, 7, 6, 5, 4}}, {128, {7, 6, 5, 4, 3, 2, 1, 0}}};
  EXPECT_EQ(last_line, expected.at(pitch));
}

TEST_P(Swizzles, ServeOperandsWithKContiguous) { expect_product(bf16, false, false); }
TEST_P(Swizzles, ServeATransposedA) { expect_product(f16, true, false); }
TEST_P(Swizzles, ServeATransposedB) { expect_product(bf16, false, true); }

INSTANTIATE_TEST_SUITE_P(Bytes, Swizzles, testing::Values(32, 64, 128));

TEST_F(Engines, AProductTakesAFromRegisters) {
  const std::vector<float> a = small_integers(64 * 16, 1), b = small_integers(8 * 16, 2);
  std::vector<std::uint16_t> a_bits = narrowed(bf16, a), b_bits = narrowed(bf16, b);
  const int left = buffer("a", a_bits, bf16, {64, 16});
  fetch(buffer("b", b_bits, bf16, {8, 16}), {16, 8}, 32, 0);
  await(256);
  Values words;
  for (const auto& [row, k] : {std::pair{0, 0}, {8, 0}, {0, 8}, {8, 8}}) {
    words.push_back(
        load({u32}, left, address(left) + (wave * 16 + lane / 4 + row) * 32 + lane % 4 * 4 + k * 2));
  }
  const ValueId fragment = value(vector_of(u32, 4), {Opcode::pack, words}), zeros = pinned_zeros(f32);
  run(Opcode::wgmma_fence);
  const ValueId sum = small_product(zeros, fragment);
  finish_products();
  EXPECT_EQ(result_of(sum, 8), product(a, b, 16));
}

TEST_F(Engines, RegistersNeedAFenceAfterTheyAreWritten) {
  const ValueId zeros = constant(vector_of(f32, 4), 0);
  run(Opcode::wgmma_fence);
  small_product(zeros, pinned_zeros(u32));
  expect_fault(*this, 30, {"pin at kernel.cpp:20", "no wgmma_fence"});
}

TEST_F(Engines, APinMayNotOverwriteRegistersInFlight) {
  loop(2, {constant(vector_of(f32, 4), 0)}, [&](const Expr&, const Values& sum) {
    const ValueId a = pinned_zeros(u32);
    run(Opcode::wgmma_fence);
    const ValueId next = small_product(sum[0], a);
    run(Opcode::wgmma_commit);
    run(Opcode::wait_products, {}, ir::Pending{1});
    return Values{next};
  });
  expect_fault(*this, 20, {"overwrites registers", "wgmma at kernel.cpp:30"});
}

TEST_F(Engines, AProductOfUnwrittenMemoryMayNotBeStored) {
  const ValueId zeros = pinned_zeros(f32), a = pinned_zeros(u32);
  run(Opcode::wgmma_fence);
  const ValueId sum = small_product(zeros, a);
  finish_products();
  at(40);
  expect_fault([&] { result_of(sum, 8); }, 40, {"wgmma at kernel.cpp:30", "nothing wrote"});
}

TEST_F(Engines, AProductNeedsAProxyFenceAfterLanesWriteItsOperand) {
  const ValueId zeros = pinned_zeros(f32), a = pinned_zeros(u32);
  at(10);
  store(constant({u16}, 0), kShared, thread * 2);
  run(Opcode::proxy_fence);
  barrier();
  run(Opcode::wgmma_fence);
  small_product(zeros, a);
  finish_products();
  EXPECT_NO_THROW(simulate());
  const auto fence = std::ranges::find(function.body.ops, Opcode::proxy_fence, &ir::Op::code);
  std::iter_swap(fence, fence + 1);
  expect_fault(*this, 30, {"store at kernel.cpp:10", "no proxy_fence"});
}

TEST_F(Engines, AWarpgroupSetsItsRegistersTogether) {
  run(Opcode::set_registers, {}, ir::Bits{232});
  EXPECT_NO_THROW(simulate());
  at(5);
  run(Opcode::set_registers, {}, ir::Bits{40}, {2 - wave});
  expect_fault(*this, 5, {"all four waves", "wave 3"});
}

}  // namespace
}  // namespace swell::test
