// A user's kernel gets the 8-bit products under any schedule. The sums here fit in 14 bits.
#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

constexpr Scalar kE4m3 = Scalar::e4m3, kE5m2 = Scalar::e5m2;

SWELL_DEVICE_SUITE(Fp8Products);

TEST_P(Fp8Products, AreRightWhereverTheirOperandsLie) {
  const Array a = integers(kE4m3, {80, 400}, 1, -5, 5), b = integers(kE5m2, {48, 400}, 2, -5, 5);
  const Array a_turned = transposed(a), b_turned = transposed(b);
  const Numbers start = integers(f32, {48}, 3), product = product_of(a, b);
  const Array expected = tabulate(f32, {80, 48}, [&](int m, int n) { return product(m, n) + start(n); });
  const Schedule plain = Schedule().tile({{M, 64}, {N, 32}, {K, 64}}).waves({{M, 4}});
  const Schedule staged =
      Schedule(plain).tile({{K, 256}}).stage({"a", "b"}, {.ahead = 1, .by = Role::producer});
  for (const bool turned : {false, true}) {
    KernelBuilder kernel("eight_bits");
    const Tensor left = kernel.input("a", kE4m3, turned ? std::vector{K, M} : std::vector{M, K});
    const Tensor right = kernel.input("b", kE5m2, turned ? std::vector{K, N} : std::vector{N, K});
    write(kernel.output("c", f32, {M, N}),
          iterate(K, broadcast(read(kernel.input("start", f32, {N})), {M, N}),
                  [&](const Tile& acc) { return mma(read(left), read(right), acc); }));
    const Kernel eight_bits = kernel.finish();
    for (const Schedule& schedule :
         {plain, staged, Schedule(staged).cut(K, 8).overlap_products(),
          Schedule(staged).tile({{K, 192}}).cut(K, 2), Schedule(staged).waves({{K, 2}}),
          Schedule(staged).divide(N, 2), Schedule(staged).overlap_products().accumulate(Accumulate::fast)}) {
      Array c = poisoned(f32, {80, 48});
      const CompiledKernel compiled =
          run(eight_bits, schedule,
              {{"a", turned ? a_turned : a}, {"b", turned ? b_turned : b}, {"start", start}, {"c", c}});
      EXPECT_TRUE(same_bits(c, expected)) << turned << " " << to_string(schedule);
      EXPECT_TRUE(on_cpu() || count_in_ptx(compiled, "k32.f32.e4m3.e5m2") > 0);
    }
  }
}

TEST_P(Fp8Products, OfPiecesThatGetTheSameArithmeticHaveRegistersOfTheirOwn) {
  const Array a = integers(kE4m3, {64, 64}, 6, -5, 5), b = integers(kE4m3, {48, 64}, 7, -5, 5);
  KernelBuilder kernel("pieces");
  const Tile start = broadcast(read(kernel.input("start", f32, {})), {M, N});
  write(kernel.output("c", f32, {M, N}),
        mma(read(kernel.input("a", kE4m3, {M, K})), read(kernel.input("b", kE4m3, {N, K})), start));
  const Array one = Array::from_doubles(f32, {}, std::vector{1.0}), c = poisoned(f32, {64, 48});
  const CompiledKernel compiled =
      run(kernel.finish(), Schedule().tile({{M, 64}, {N, 48}}).waves({{M, 4}}).divide(N, 2),
          {{"a", a}, {"b", b}, {"start", one}, {"c", c}});
  const Numbers product = product_of(a, b);
  EXPECT_TRUE(same_bits(c, tabulate(f32, {64, 48}, [&](int m, int n) { return product(m, n) + 1; })));
  if (on_cpu()) return;
  // ptxas could otherwise take one piece's sum for the other's, which no simulator would see.
  const std::string ptx = compiled.text(Form::assembly), product_start = "e4m3.e4m3 {";
  const auto sums_at = [&](std::size_t at) { return ptx.substr(at, ptx.find('}', at) - at); };
  EXPECT_NE(sums_at(ptx.find(product_start)), sums_at(ptx.rfind(product_start)));
}

TEST_P(Fp8Products, KeepNansAndInfinities) {
  Array a = integers(kE5m2, {64, 32}, 4, 1, 3), b = integers(kE4m3, {8, 32}, 5, 1, 3);
  set_bits(a, 5, 0xFC);
  set_bits(b, 3 * 32 + 9, 0x7F);
  KernelBuilder kernel("special");
  write(kernel.output("c", f32, {M, N}), mma(read(kernel.input("a", kE5m2, {M, K})),
                                             read(kernel.input("b", kE4m3, {N, K})), zeros(f32, {M, N})));
  Array c = poisoned(f32, {64, 8});
  run(kernel.finish(), Schedule(), {{"a", a}, {"b", b}, {"c", c}});
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
}

}  // namespace
}  // namespace swell::test
