// Whatever instructions LLVM picks for an expression must give what the host computes for it.

#include <bit>
#include <cmath>
#include <functional>
#include <random>

#include "backend/llvm/toolchain.h"
#include "formats/half.h"
#include "formats/numbers.h"
#include "harness.h"

namespace swell::test {
namespace {

using Bits = std::uint64_t;
using Arithmetic = NeedsLlvm;

constexpr int kCount = 1024;

struct Case {
  /// Of %a, %b and %r, and its width.
  std::string type;
  int bits;
  /// T stands for the type.
  std::string body;
  std::function<Bits(Bits, Bits)> expected;
  /// The float type whose NaNs count as equal, if any.
  Scalar floats = Scalar::u64;
};

/// Pairs of random bits, among them small numbers and floats' special values.
Array make_operands() {
  constexpr std::array<Bits, 8> kSpecial = {0,           1,           ~0ULL,       0x8000'0000,
                                            0x7F80'0000, 0x7F7F'FFFF, 0x0040'0000, 0x3F80'3C00};
  Array operands(Scalar::u64, {kCount, 2});
  std::mt19937_64 random(1);
  for (Bits& bits : operands.as<Bits>()) {
    const Bits kind = random() % 8;
    bits = kind == 0 ? kSpecial[random() % 8] : random() >> (kind == 1 ? random() % 64 : 0);
  }
  return operands;
}

/// With `uniform`, a workgroup has one pair, so LLVM uses scalar instructions where it has them.
void check(const Case& test, const std::string& chip, bool uniform) {
  std::string ir = std::string(R"(define amdgpu_kernel void @k(ptr addrspace(4) %in, ptr addrspace(1) %out) {
      %i = call i32 @llvm.amdgcn.)") +
                   (uniform ? "workgroup" : "workitem") + R"(.id.x()
      %pa = getelementptr [2 x i64], ptr addrspace(4) %in, i32 %i
      %pb = getelementptr i64, ptr addrspace(4) %pa, i32 1
      %pr = getelementptr i64, ptr addrspace(1) %out, i32 %i
      %a = load T, ptr addrspace(4) %pa, align 8
      %b = load T, ptr addrspace(4) %pb, align 8
      )" + test.body +
                   "\nstore T %r, ptr addrspace(1) %pr\nret void\n}";
  for (std::size_t place = 0; (place = ir.find('T')) != std::string::npos;) ir.replace(place, 1, test.type);
  static const Array operands = make_operands();
  const int count = uniform ? 128 : kCount;
  Array out(Scalar::u64, {count});
  const amdgpu::Compiled compiled = amdgpu::compile(ir, chip);
  ASSERT_NO_THROW(
      sim::amd::emulate(amdgpu::CodeObject(compiled.code_object),
                        LaunchBuilder(uniform ? 1 : count, uniform ? count : 1).in(operands).out(out).launch))
      << test.body;
  const Bits mask = ~0ULL >> (64 - test.bits);
  for (int i = 0; i < count; ++i) {
    const Bits a = operands.as<Bits>()[2 * i] & mask, b = operands.as<Bits>()[2 * i + 1] & mask;
    const Bits got = out.as<Bits>()[i], expected = test.expected(a, b) & mask;
    const int width = 8 * byte_size(test.floats);
    for (int shift = 0; shift < test.bits; shift += width) {
      if (std::isnan(decode_number(test.floats, got >> shift)) &&
          std::isnan(decode_number(test.floats, expected >> shift)))
        continue;
      ASSERT_EQ((got ^ expected) >> shift << (64 - width), 0)
          << test.type << ": " << test.body << " on " << chip << std::hex << " of " << a << " and " << b
          << " gave " << got << ", not " << expected;
    }
  }
}

void check_everywhere(const std::vector<Case>& cases) {
  for (const Case& test : cases) {
    check(test, "gfx950", false);
    check(test, "gfx942", false);
    check(test, "gfx950", true);
  }
}

/// Applies a function to each element of `bits` bits.
std::function<Bits(Bits, Bits)> each(int bits, const std::function<Bits(Bits, Bits)>& function) {
  return [=](Bits a, Bits b) {
    const Bits mask = ~0ULL >> (64 - bits);
    Bits result = 0;
    for (int shift = 0; shift < 64; shift += bits)
      result |= (function(a >> shift & mask, b >> shift & mask) & mask) << shift;
    return result;
  };
}

void check_integers(const std::string& type, int bits, int count) {
  const auto s = [=](Bits value) { return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits); };
  const std::string one = count == 1 ? "1" : "splat (i" + std::to_string(bits) + " 1)";
  const std::string amount = "%n = and T %b, " + (count == 1 ? std::to_string(bits - 1)
                                                             : "splat (i" + std::to_string(bits) + " " +
                                                                   std::to_string(bits - 1) + ")");
  const auto row = [&](const std::string& body, const std::function<Bits(Bits, Bits)>& function) {
    return Case{type, bits * count, body, each(bits, function)};
  };
  check_everywhere({
      row("%t = mul T %a, %b\n%r = sub T %t, %a", [](Bits a, Bits b) { return a * b - a; }),
      row("%t = or T %a, " + one + "\n%u = and T %t, %b\n%r = xor T %u, %a",
          [](Bits a, Bits b) { return ((a | 1) & b) ^ a; }),
      row(amount + "\n%t = shl T %a, %n\n%r = add T %t, %b",
          [=](Bits a, Bits b) { return (a << b % bits) + b; }),
      row(amount + "\n%t = ashr T %a, %n\n%u = lshr T %b, %n\n%r = or T %t, %u",
          [=](Bits a, Bits b) { return s(a) >> b % bits | b >> b % bits; }),
      row("%t = or T %b, " + one + "\n%r = udiv T %a, %t", [](Bits a, Bits b) { return a / (b | 1); }),
      row("%t = call T @llvm.smin(T %a, T %b)\n%u = call T @llvm.usub.sat(T %a, T %b)\n%r = xor T %t, %u",
          [=](Bits a, Bits b) { return std::min(s(a), s(b)) ^ (a > b ? a - b : 0); }),
      row("%t = call T @llvm.ctlz(T %a, i1 0)\n%u = call T @llvm.ctpop(T %b)\n%r = mul T %t, %u",
          [=](Bits a, Bits b) { return (std::countl_zero(a) - 64 + bits) * std::popcount(b); }),
  });
}

TEST_F(Arithmetic, WideIntegers) {
  check_integers("i32", 32, 1);
  check_integers("i64", 64, 1);
}

TEST_F(Arithmetic, NarrowAndPackedIntegers) {
  check_integers("i16", 16, 1);
  check_integers("<2 x i16>", 16, 2);
  check_integers("<4 x i8>", 8, 4);
}

void check_floats(const std::string& type, Scalar scalar, int count) {
  const int bits = 8 * byte_size(scalar);
  const auto rounded = [=](double value) { return decode_number(scalar, encode_float(scalar, value)); };
  const auto row = [&](const std::string& body, const std::function<double(double, double)>& function) {
    const auto on_bits = [=](Bits a, Bits b) {
      return encode_float(scalar, function(decode_number(scalar, a), decode_number(scalar, b)));
    };
    return Case{type, bits * count, body, each(bits, on_bits), scalar};
  };
  check_everywhere({
      row("%t = fmul T %a, %b\n%r = fsub T %t, %a", [=](double a, double b) { return rounded(a * b) - a; }),
      row("%r = fdiv T %a, %b", [](double a, double b) { return a / b; }),
      row("%t = call T @llvm.fabs(T %a)\n%r = call T @llvm.sqrt(T %t)",
          [](double a, double) { return std::sqrt(std::abs(a)); }),
      row("%t = call T @llvm.floor(T %a)\n%u = fneg T %b\n%c = fcmp ult T %t, %u\n%r = select " +
              (count == 1 ? "i1" : "<" + std::to_string(count) + " x i1>") + " %c, T %t, T %u",
          [](double a, double b) { return std::floor(a) >= -b ? -b : std::floor(a); }),
  });
}

TEST_F(Arithmetic, WideFloats) {
  check_floats("float", f32, 1);
  check_floats("<2 x float>", f32, 2);
  check_floats("double", Scalar::f64, 1);
}

TEST_F(Arithmetic, NarrowAndPackedFloats) {
  check_floats("half", f16, 1);
  check_floats("<2 x half>", f16, 2);
  check_floats("<2 x bfloat>", bf16, 2);
}

TEST_F(Arithmetic, ScratchMemoryKeepsEachLanesValues) {
  check_everywhere({{"i32", 32, R"(%m = alloca [2 x i32], addrspace(5)
      %n = and i32 %b, 1
      %p = getelementptr i32, ptr addrspace(5) %m, i32 %n
      store volatile i32 %a, ptr addrspace(5) %m
      store volatile i32 %b, ptr addrspace(5) %p
      %r = load volatile i32, ptr addrspace(5) %m)",
                     [](Bits a, Bits b) { return b % 2 == 0 ? b : a; }}});
}

TEST_F(Arithmetic, AKernelCallsFunctionsAndReadsItsOwnConstants) {
  const amdgpu::Compiled compiled = amdgpu::compile(R"(
      @digits = internal addrspace(4) constant [4 x i32] [i32 3, i32 -1, i32 4, i32 -1]
      define internal i32 @digit(i32 %i) noinline {
        %place = getelementptr i32, ptr addrspace(4) @digits, i32 %i
        %value = load i32, ptr addrspace(4) %place
        ret i32 %value
      }
      define amdgpu_kernel void @k(ptr addrspace(1) %out) {
        %i = call i32 @llvm.amdgcn.workitem.id.x()
        %value = call i32 @digit(i32 %i)
        %place = getelementptr i32, ptr addrspace(1) %out, i32 %i
        store i32 %value, ptr addrspace(1) %place
        ret void
      })",
                                                    "gfx950");
  Array out(i32, {4});
  sim::amd::emulate(amdgpu::CodeObject(compiled.code_object), LaunchBuilder(4).out(out).launch);
  EXPECT_THAT(out.to_doubles(), testing::ElementsAre(3, -1, 4, -1));
}

TEST_F(Arithmetic, Fp4DecodesWithItsScale) {
  const auto decoded = [](Bits a, Bits) {
    constexpr std::array kFp4 = {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
    const auto one = [&](Bits code) {
      return Bits{f32_to_bf16(((code & 8) != 0 ? -4.0F : 4.0F) * kFp4[code & 7])};
    };
    return one(a >> 16) | one(a >> 20) << 16;
  };
  check({"i32", 32,
         "%t = call <2 x bfloat> @llvm.amdgcn.cvt.scalef32.pk.bf16.fp4(i32 %a, float 4.0, i32 2)\n%r = "
         "bitcast <2 x bfloat> %t to i32",
         decoded},
        "gfx950", false);
}

}  // namespace
}  // namespace swell::test
