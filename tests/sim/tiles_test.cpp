#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "builder.h"
#include "common/errors.h"

namespace swell::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Tiles : public testing::Test, public Builder {
 protected:
  struct Dim {
    ir::Axis axis;
    /// Inside the tile, and in the whole dimension.
    Expr local, position;
  };

  /// It is on the grid if it has more than one tile.
  Dim dim(std::int64_t size, std::int64_t tile) {
    const ir::Axis axis{static_cast<int>(function.dimensions.size()), tile};
    function.dimensions.push_back({"D" + std::to_string(axis.dim), size, tile, size != tile});
    const Expr local = symbol(value({i32, {axis}}, {Opcode::iota}));
    if (size == tile) return {axis, local, local};
    const ValueId number = value({i32}, {.code = Opcode::tile_index, .attribute = ir::Along{axis.dim}});
    return {axis, local, symbol(number) * tile + local};
  }

  template <class T>
  ValueId tensor(const std::string& name, std::vector<T>& data, Scalar type, const Shape& shape,
                 const Shape& strides = {}) {
    return function.buffers[buffer(name, data, type, shape, strides)].value;
  }
  ValueId shared(Scalar type, std::int64_t size) {
    return value({type, {{-1, size}}, ir::Type::Kind::shared}, {Opcode::allocate});
  }
  ValueId load(ValueId array, const std::vector<ir::Axis>& axes, const std::vector<Expr>& indices,
               const Guards& guards = {}) {
    return value({function.type(array).element, axes},
                 {Opcode::load, {array}, indices, ir::Access{}, guards});
  }
  void store(ValueId array, ValueId stored, const std::vector<Expr>& indices, const Guards& guards = {}) {
    effect({Opcode::store, {array, stored}, indices, ir::Access{}, guards});
  }
  ValueId mma(ValueId a, ValueId b, ValueId accumulator, const Dim& summed, const Expr& count) {
    return value(ir::Type(function.type(accumulator)),
                 {Opcode::mma, {a, b, accumulator}, {count}, ir::Product{summed.axis.dim}});
  }
  void run() const { sim::run_tiles(function, launch); }
  void expect_fault_at(int line, const std::vector<std::string>& parts) const {
    expect_fault([&] { run(); }, line, parts);
  }
};

TEST_F(Tiles, ARaggedGemmIsExact) {
  const std::vector<float> a = small_integers(33 * 50, 1), b = small_integers(21 * 50, 2);
  std::vector<std::uint16_t> a_bits = narrowed(bf16, a), b_bits = narrowed(f16, b);
  std::vector<float> c(33 * 21, NAN);
  const Dim m = dim(33, 16), n = dim(21, 8), k = dim(16, 16);
  const ValueId left = tensor("a", a_bits, bf16, {33, 50}), right = tensor("b", b_bits, f16, {21, 50});
  const Values total =
      loop(4, {constant({f32, {m.axis, n.axis}}, 0)}, [&](const Expr& step, const Values& sum) {
        const Expr depth = step * 16 + k.local;
        return Values{mma(load(right, {k.axis, n.axis}, {n.position, depth}, {20 - n.position, 49 - depth}),
                          load(left, {m.axis, k.axis}, {m.position, depth}, {32 - m.position, 49 - depth}),
                          sum[0], k, 50 - step * 16)};
      });
  store(tensor("out", c, f32, {33, 21}), total[0], {m.position, n.position},
        {32 - m.position, 20 - n.position});
  run();
  EXPECT_EQ(c, product(a, b, 50));
}

TEST_F(Tiles, ABatchedProductScalesItsSumAndLeavesTheRestOfKAlone) {
  std::vector<float> a = {1, 2, NAN, 3, 4, NAN}, b = {1, 1, NAN, 1, 0, NAN, 2, 0, NAN, 0, 2, NAN};
  std::vector<float> factors = {10, 100}, c(4);
  const Dim batch = dim(2, 2), n = dim(2, 2), k = dim(3, 3);
  const ValueId left = load(tensor("a", a, f32, {2, 3}), {batch.axis, k.axis}, {batch.local, k.local});
  const ValueId right =
      load(tensor("b", b, f32, {2, 2, 3}), {n.axis, k.axis, batch.axis}, {batch.local, n.local, k.local});
  const ValueId factor = load(tensor("factors", factors, f32, {2}), {n.axis}, {n.local});
  const ValueId scaled = value(ir::Type(function.type(right)), {Opcode::scaled, {right, factor}});
  const ValueId ones = constant({f32, {n.axis, batch.axis}}, std::bit_cast<std::uint32_t>(1.0F));
  store(tensor("out", c, f32, {2, 2}), mma(left, scaled, ones, k, 2), {batch.local, n.local});
  run();
  EXPECT_THAT(c, ElementsAre(31, 101, 61, 801));
}

TEST_F(Tiles, AReductionTakesItsCountAndGivesTheIdentityForNone) {
  std::vector<float> x = {-3, -1, 9, -5, -7, 9}, out(4);
  const Dim row = dim(2, 2), column = dim(3, 3);
  const ValueId tile = load(tensor("x", x, f32, {2, 3}), {row.axis, column.axis}, {row.local, column.local});
  const ValueId target = tensor("out", out, f32, {2, 2});
  for (const int count : {0, 2}) {
    const ir::Reduce largest{column.axis.dim, Opcode::maximum};
    store(target, value({f32, {row.axis}}, {Opcode::reduce, {tile}, {count}, largest}),
          {count / 2, row.local});
  }
  run();
  EXPECT_THAT(out, ElementsAre(-INFINITY, -INFINITY, -1, -5));
}

TEST_F(Tiles, GathersFollowStridesAndReadZeroWhereTheyAreOff) {
  std::vector<std::int32_t> rows = {2, -1, 0}, table(30), out(12, 7);
  std::iota(table.begin(), table.end(), 100);
  const Dim i = dim(3, 3), j = dim(4, 4);
  const Expr row = symbol(load(tensor("rows", rows, i32, {3}), {i.axis}, {i.local}));
  const ValueId gathered = load(tensor("table", table, i32, {3, 4}, {10, 2}), {i.axis, j.axis},
                                {row, j.local % 2 * 2 + j.local / 2}, {row});
  store(tensor("out", out, i32, {3, 4}), gathered, {i.local, j.local});
  run();
  EXPECT_THAT(out, ElementsAre(120, 124, 122, 126, 0, 0, 0, 0, 100, 104, 102, 106));
}

TEST_F(Tiles, AnIndexOutsideItsAxisIsAFaultEvenInsideTheArray) {
  std::vector<float> x(12);
  const Dim j = dim(5, 5);
  const ValueId array = tensor("x", x, f32, {3, 4});
  at(7);
  load(array, {j.axis}, {0, j.local});
  expect_fault_at(7, {"outside 'x'", "axis 1 is 4", "[3, 4]"});
}

TEST_F(Tiles, AtomicsLoseNothingAndGiveEachEarlierValueOnce) {
  constexpr int kCount = 20000;
  std::vector<std::int32_t> counter = {0}, tickets(kCount);
  std::vector<std::uint16_t> halves = {0, 0};
  const Dim i = dim(kCount, 100);
  const auto add = [&](ValueId array, std::uint64_t one, const Expr& position, const Guards& guards) {
    const ir::Type type{function.type(array).element, {i.axis}};
    return value(type, {Opcode::atomic_add, {array, constant(type, one)}, {position}, ir::Access{}, guards});
  };
  const ValueId earlier = add(tensor("out_counter", counter, i32, {1}), 1, 0, {});
  store(tensor("out_tickets", tickets, i32, {kCount}), constant({i32, {i.axis}}, 1), {symbol(earlier)});
  add(tensor("out_halves", halves, f16, {2}), 0x3C00, i.local, {1 - i.local});
  run();
  EXPECT_EQ(counter[0], kCount);
  EXPECT_THAT(tickets, Each(1));
  EXPECT_EQ(halves, narrowed(f16, {200, 200}));
}

TEST_F(Tiles, AViewSeesItsParentsBytes) {
  std::vector<std::uint16_t> out(2);
  const Dim i = dim(2, 2);
  const ValueId words = shared(u32, 2);
  store(words, index({u32, {i.axis}}, 0x50003 + i.local), {i.local});
  const ValueId halves = value({u16, {{-1, 2}}, ir::Type::Kind::shared}, {Opcode::view, {words}, {4}});
  store(tensor("out", out, u16, {2}), load(halves, {i.axis}, {i.local}), {i.local});
  run();
  EXPECT_THAT(out, ElementsAre(4, 5));
  at(9).value({u16, {{-1, 3}}, ir::Type::Kind::shared}, {Opcode::view, {words}, {4}});
  expect_fault_at(9, {"view of 6 bytes at offset 4"});
}

TEST_F(Tiles, UnwrittenSharedMemoryIsAFaultOnlyWhereItHasAnEffect) {
  std::vector<float> out(1);
  const Dim k = dim(4, 4);
  const ValueId array = shared(f32, 4), target = tensor("out", out, f32, {1});
  store(array, constant({f32, {k.axis}}, std::bit_cast<std::uint32_t>(2.0F)), {k.local}, {2 - k.local});
  at(5);
  const ValueId tile = load(array, {k.axis}, {k.local});
  at(6);
  store(target, mma(tile, tile, constant({f32}, 0), k, 3), {0});
  run();
  EXPECT_EQ(out[0], 12);
  at(8);
  store(target, mma(tile, tile, constant({f32}, 0), k, 4), {0});
  expect_fault_at(8, {"load at kernel.cpp:5", "nothing wrote", "'out'"});
}

TEST_F(Tiles, AnEmptyGridRunsNothing) {
  std::vector<float> out = {7};
  dim(0, 16);
  store(tensor("out", out, f32, {1}), constant({f32}, 0), {0});
  run();
  EXPECT_EQ(out[0], 7);
}

TEST_F(Tiles, AnOperationOfAnotherLevelIsAnInternalError) {
  effect({Opcode::warp_sync});
  EXPECT_THAT(error_of([&] { run(); }, Error::Kind::internal), testing::HasSubstr("warp_sync"));
}

}  // namespace
}  // namespace swell::test
