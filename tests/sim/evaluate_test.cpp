#include "ir/evaluate.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "common/errors.h"
#include "sim/arithmetic.h"

namespace swell::test {
namespace {

using enum ir::Opcode;
using Bits = std::vector<std::uint64_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr std::uint64_t kNan = 0x7FFF'FFFF, kLeast = 0x8000'0000, kMinusOne = 0xFFFF'FFFF;

std::uint64_t bits(float number) { return std::bit_cast<std::uint32_t>(number); }
std::uint64_t on(Scalar type, ir::Opcode code, const Bits& operands) {
  return ir::evaluate(code, type, type, operands);
}
std::uint64_t converted(Scalar to, Scalar from, std::uint64_t number) {
  return ir::evaluate(cast, to, from, Bits{number});
}
bool holds(Scalar type, ir::Opcode code, const Bits& operands) {
  return ir::evaluate(code, Scalar::boolean, type, operands) != 0;
}

TEST(Evaluate, IntegersWrap) {
  EXPECT_EQ(on(i32, add, {0x7FFF'FFFF, 1}), kLeast);
  EXPECT_EQ(on(u8, multiply, {16, 17}), 16);
  EXPECT_EQ(on(u32, subtract, {0, 1}), kMinusOne);
  EXPECT_EQ(on(i32, absolute, {kLeast}), kLeast);
  EXPECT_EQ(on(i32, negate, {1}), kMinusOne);
}

TEST(Evaluate, DivisionRoundsTowardZeroAndNeverTraps) {
  EXPECT_EQ(ir::to_integer(i32, on(i32, divide, {ir::from_integer(i32, -7), 2})), -3);
  EXPECT_EQ(on(i32, ir::Opcode::remainder, {ir::from_integer(i32, -7), 2}), kMinusOne);
  EXPECT_EQ(on(u32, divide, {kMinusOne, 2}), 0x7FFF'FFFF);
  EXPECT_EQ(on(i32, divide, {5, 0}), 0);
  EXPECT_EQ(on(i32, ir::Opcode::remainder, {5, 0}), 5);
  EXPECT_EQ(on(i64, divide, {1ULL << 63, ~0ULL}), 1ULL << 63);
}

TEST(Evaluate, LongShiftsShiftEverythingOut) {
  EXPECT_EQ(on(u32, shift_left, {1, 32}), 0);
  EXPECT_EQ(on(u32, shift_right, {kLeast, 64}), 0);
  EXPECT_EQ(on(i32, shift_right, {kLeast, 4}), 0xF800'0000);
  EXPECT_EQ(on(i32, shift_right, {kLeast, kMinusOne}), kMinusOne);
}

TEST(Evaluate, ComparisonsFollowTheOperandsType) {
  EXPECT_TRUE(holds(i32, less, {kMinusOne, 0}));
  EXPECT_FALSE(holds(u32, less, {kMinusOne, 0}));
  EXPECT_TRUE(holds(f32, equal, {bits(-0.0F), 0}));
  EXPECT_TRUE(holds(f32, not_equal, {kNan, kNan}));
  EXPECT_FALSE(holds(f32, less_equal, {kNan, kNan}));
}

TEST(Evaluate, MinimumAndMaximumKeepNanAndOrderZeros) {
  EXPECT_EQ(on(f32, minimum, {bits(1), 0xFFC0'0000}), kNan);
  EXPECT_EQ(on(bf16, maximum, {0x7FC0, 0x3F80}), 0x7FFF);
  EXPECT_EQ(on(f32, minimum, {0, bits(-0.0F)}), bits(-0.0F));
  EXPECT_EQ(on(f32, maximum, {bits(-0.0F), 0}), 0);
}

TEST(Evaluate, FloatsRoundToEvenAndKeepSubnormals) {
  EXPECT_EQ(on(bf16, add, {0x4380, 0x3F80}), 0x4380);       // 256 + 1
  EXPECT_EQ(on(bf16, add, {0x4381, 0x3F80}), 0x4382);       // 258 + 1
  EXPECT_EQ(on(bf16, multiply, {0x0040, 0x7E80}), 0x3F00);  // 2^-127 * 2^126
  EXPECT_EQ(on(f16, add, {0x7BFF, 0x7BFF}), 0x7C00);
  EXPECT_EQ(on(f32, square_root, {bits(-1)}), kNan);
  EXPECT_EQ(on(f32, ir::Opcode::exp2, {bits(-149)}), 1);
  EXPECT_EQ(on(f32, ir::Opcode::log2, {0}), bits(-kInfinity));
  EXPECT_EQ(on(f32, reciprocal, {bits(-4)}), bits(-0.25F));
}

TEST(Evaluate, CastsToIntegersSaturate) {
  EXPECT_EQ(converted(i32, f32, bits(-1.9F)), kMinusOne);
  EXPECT_EQ(converted(i32, f32, bits(3e9F)), 0x7FFF'FFFF);
  EXPECT_EQ(converted(i32, f32, bits(-kInfinity)), kLeast);
  EXPECT_EQ(converted(u8, f32, bits(-3)), 0);
  EXPECT_EQ(converted(i64, f32, bits(0x1p63F)), (1ULL << 63) - 1);
  EXPECT_EQ(converted(i32, f32, kNan), 0);
  EXPECT_EQ(converted(i64, i32, kMinusOne), ~0ULL);
  EXPECT_EQ(converted(Scalar::boolean, i32, 2), 1);
}

TEST(Evaluate, WideIntegersRoundOnce) {
  // Rounded to a double first, this would be a tie, and go down.
  EXPECT_EQ(converted(f32, i64, (1ULL << 60) + (1ULL << 36) + 1), bits(0x1.000002p60F));
  EXPECT_EQ(converted(f32, i64, 1ULL << 63), bits(-0x1p63F));
}

TEST(Evaluate, IdentitiesAreTheTypesExtremes) {
  EXPECT_EQ(ir::identity_of(add, f32), 0);
  EXPECT_EQ(ir::identity_of(maximum, f32), bits(-kInfinity));
  EXPECT_EQ(ir::identity_of(minimum, f16), 0x7C00);
  EXPECT_EQ(ir::identity_of(maximum, i32), kLeast);
  EXPECT_EQ(ir::identity_of(minimum, u32), kMinusOne);
}

TEST(Evaluate, AnOperationWithoutAValueIsAnInternalError) {
  EXPECT_NE(error_of([] { on(f32, bit_and, {0, 0}); }, Error::Kind::internal).find("bit_and"),
            std::string::npos);
}

/// Random bits, with many small numbers and many of the form that extremes and special values have.
sim::Value awkward_numbers(Scalar type, const sim::Axes& axes, std::mt19937_64& random) {
  const auto numbers = std::make_shared<sim::Elements>(type, axes);
  for (std::int64_t i = 0; i < numbers->size(); ++i) {
    const std::uint64_t run_of_ones = ~0ULL >> random() % 64 << random() % 32;
    const Bits choices = {random(), random() % 70, run_of_ones, 0, 1ULL << (byte_size(type) * 8 - 1)};
    numbers->set_bits(i,
                      ir::from_integer(type, static_cast<std::int64_t>(choices[random() % choices.size()])));
  }
  return numbers;
}

void expect_as_evaluate(ir::Opcode code, Scalar result_type, const std::vector<sim::Value>& operands) {
  const sim::Value result = sim::apply(code, result_type, operands, operands.front()->axes());
  for (std::int64_t i = 0; i < result->size(); ++i) {
    Bits numbers;
    for (const sim::Value& operand : operands) numbers.push_back(operand->bits(i % operand->size()));
    ASSERT_EQ(result->bits(i), ir::evaluate(code, result_type, operands.back()->type(), numbers))
        << ir::info(code).name << " from " << to_string(operands.back()->type()) << " to "
        << to_string(result_type) << " of " << testing::PrintToString(numbers);
  }
}

TEST(TypedLoops, GiveTheSameBitsAsEvaluate) {
  std::mt19937_64 random(1);
  const sim::Axes row = {{0, 2000}};
  const std::vector<Scalar> types = {Scalar::boolean, u8, Scalar::i8, u16, u32, i32, i64, f16, bf16, f32};
  for (const Scalar type : types) {
    const sim::Value a = awkward_numbers(type, row, random);
    for (const Scalar to : types) expect_as_evaluate(cast, to, {a});
    std::vector<ir::Opcode> codes = {add, subtract, multiply, divide, minimum, maximum};
    if (!is_float(type)) codes.insert(codes.end(), {bit_and, bit_or, bit_xor, shift_left, shift_right});
    for (const sim::Axes& axes : {row, sim::Axes{}}) {
      const sim::Value b = awkward_numbers(type, axes, random);
      for (const ir::Opcode code : codes) expect_as_evaluate(code, type, {a, b});
      for (const ir::Opcode code : {equal, not_equal, less, less_equal})
        expect_as_evaluate(code, Scalar::boolean, {a, b});
      expect_as_evaluate(ir::Opcode::select, type, {awkward_numbers(Scalar::boolean, row, random), a, b});
    }
  }
}

}  // namespace
}  // namespace swell::test
