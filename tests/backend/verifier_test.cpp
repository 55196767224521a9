#include <gmock/gmock.h>

#include "common/errors.h"
#include "common/kernels.h"
#include "common/lowered.h"
#include "ir/verify.h"

namespace swell::test {
namespace {

using ir::Function;
using ir::Opcode;
using testing::HasSubstr;

ir::Op& first(Function& function, Opcode code) { return *find_ops(function.body, code).at(0); }

/// What the verifier says of the function once it is damaged.
std::string complaint(Function function, const std::function<void(Function&)>& damage) {
  damage(function);
  return error_of([&] { ir::verify(function, "the damage"); }, Error::Kind::internal);
}

Kernel squares() {
  KernelBuilder kernel("squares");
  const Tensor x = kernel.input("x", f32, {M, K});
  const Tile total = iterate(K, zeros(f32, {M}), [&](const Tile& so_far) {
    const Tile value = read(x);
    return so_far + sum(value * value, K);
  });
  write(kernel.output("y", f32, {M}), total);
  return kernel.finish();
}

class Verifier : public testing::Test {
 protected:
  /// Each level must refuse the same damage.
  void expect_everywhere(const std::function<void(Function&)>& damage, const std::string& words) const {
    for (const Function* function : {&lowered.tile, &lowered.distributed, &lowered.thread})
      EXPECT_THAT(complaint(*function, damage), HasSubstr(words));
  }

  const Lowered lowered = lower(squares(), Schedule().tile({{M, 16}, {K, 64}}), {{M, 20}, {K, 256}});
};

TEST_F(Verifier, NamesThePassTheOperationAndItsLine) {
  EXPECT_THAT(
      complaint(lowered.tile, [](Function& f) { first(f, Opcode::store).indices.clear(); }),
      testing::ContainsRegex("after the damage, the store from tests/backend/verifier_test.cpp:[0-9]+ "));
}

TEST_F(Verifier, RefusesValuesOutOfScopeOrDefinedTwice) {
  expect_everywhere(
      [](Function& f) { first(f, Opcode::store).operands.back() = loop_over(f, K).regions[0].arguments[1]; },
      "not in scope");
  expect_everywhere([](Function& f) { first(f, Opcode::load).indices[0] = f.symbol(f.add_value({i32})); },
                    "not in scope");
  expect_everywhere([](Function& f) { f.body.ops.push_back(first(f, Opcode::constant)); }, "a second time");
}

TEST_F(Verifier, RefusesBrokenLoops) {
  expect_everywhere([](Function& f) { loop_over(f, K).regions[0].ops.pop_back(); }, "no yield");
  expect_everywhere([](Function& f) { first(f, Opcode::yield).operands.pop_back(); },
                    "types are not its results'");
  expect_everywhere([](Function& f) { loop_over(f, K).indices.pop_back(); }, "lacks its bounds");
  expect_everywhere([](Function& f) { f.body.ops.push_back({Opcode::yield}); }, "does not end a region");
}

TEST_F(Verifier, RefusesWrongTypes) {
  const auto counter = [](Function& f) { return loop_over(f, K).regions[0].arguments[0]; };
  expect_everywhere([&](Function& f) { first(f, Opcode::load).mask = counter(f); }, "not boolean");
  expect_everywhere([&](Function& f) { find_ops(f.body, Opcode::multiply).back()->code = Opcode::less; },
                    "wrong result type");
  EXPECT_THAT(complaint(lowered.tile, [&](Function& f) { first(f, Opcode::add).operands[0] = counter(f); }),
              HasSubstr("mixes types"));
}

TEST_F(Verifier, RefusesAnOperationOfAnotherLevel) {
  const auto adding = [](Opcode code) { return [code](Function& f) { f.body.ops.push_back({code}); }; };
  EXPECT_THAT(complaint(lowered.tile, adding(Opcode::barrier)), HasSubstr("does not belong at this level"));
  EXPECT_THAT(complaint(lowered.distributed, adding(Opcode::wgmma_fence)),
              HasSubstr("does not belong at this level"));
  EXPECT_THAT(complaint(lowered.thread, adding(Opcode::wait_copy_out)),
              HasSubstr("does not belong at this level"));
}

TEST_F(Verifier, RefusesATileThatDoesNotBroadcast) {
  const auto damage = [](Function& f) {
    first(f, Opcode::add).operands[0] = first(f, Opcode::load).result();
  };
  EXPECT_THAT(complaint(lowered.tile, damage), HasSubstr("a dimension that it lacks"));
}

TEST_F(Verifier, RefusesLayoutsThatMissElementsOrDisagree) {
  const auto digits = [](Function& f) -> auto& {
    return f.values[first(f, Opcode::multiply).result()].type.layout.digits;
  };
  EXPECT_THAT(complaint(lowered.distributed, [&](Function& f) { digits(f).pop_back(); }),
              HasSubstr("does not cover"));
  EXPECT_THAT(complaint(lowered.distributed,
                        [&](Function& f) { std::swap(digits(f).front().level, digits(f)[1].level); }),
              HasSubstr("other threads hold"));
}

TEST_F(Verifier, RefusesTilesAndSecondAddressesInThreadIr) {
  EXPECT_THAT(complaint(lowered.thread,
                        [](Function& f) { f.values[first(f, Opcode::load).result()].type.axes = {{0, 16}}; }),
              HasSubstr("a tile in thread IR"));
  EXPECT_THAT(complaint(lowered.thread, [](Function& f) { first(f, Opcode::load).indices.emplace_back(0); }),
              HasSubstr("one address"));
}

}  // namespace
}  // namespace swell::test
