#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "edge_values.h"
#include "formats/numbers.h"

namespace swell::test {
namespace {

constexpr std::array kTypes = {u8, Scalar::i8, u16, Scalar::i16, u32, i32, i64, f16, bf16, f32};

std::int64_t saturated(double value, Scalar type) {
  const int bits = 8 * byte_size(type) - (is_signed_integer(type) ? 1 : 0);
  const auto highest = static_cast<std::int64_t>((std::uint64_t{1} << bits) - 1);
  const std::int64_t lowest = is_signed_integer(type) ? -highest - 1 : 0;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(highest)) return highest;
  return value <= static_cast<double>(lowest) ? lowest : static_cast<std::int64_t>(value);
}

Array converted(const Array& source, Scalar type) {
  Array result(type, source.shape());
  const std::vector<double> values = source.to_doubles();
  for (std::int64_t i = 0; i < source.size(); ++i) {
    set_bits(result, i,
             is_float(type)            ? encode_float(type, values[i])
             : is_float(source.type()) ? saturated(values[i], type)
                                       : integer_at(source, i));
  }
  return result;
}

class Casts : public DeviceTest {
 protected:
  /// With two elements in each thread and rows of an even size, 16-bit results are converted in pairs.
  void check_from(Scalar from, const Schedule& schedule) const {
    const Array x = edge_values(from);
    Array nonzero = poisoned(u8, x.shape());
    Arguments arguments = {{"x", x}, {"nonzero", nonzero}};
    std::map<Scalar, Array> results;
    KernelBuilder kernel("casts");
    const Tile value = read(kernel.input("x", from, {N}));
    write(kernel.output("nonzero", u8, {N}), cast(cast(value, Scalar::boolean), u8));
    for (const Scalar to : kTypes) {
      const std::string name(to_string(to));
      write(kernel.output(name, to, {N}), cast(value, to));
      arguments.emplace(name, results[to] = poisoned(to, x.shape()));
    }
    run(kernel.finish(), schedule, arguments);
    for (const Scalar to : kTypes)
      EXPECT_TRUE(same_bits(results[to], converted(x, to))) << to_string(from) << " to " << to_string(to);
    const Numbers numbers = x;
    EXPECT_TRUE(same_bits(nonzero, tabulate(u8, x.shape(), [&](int n) { return numbers(n) != 0; })));
  }
};
SWELL_ON_EVERY_DEVICE(Casts);
SWELL_ON_AMD_EMULATORS(Casts);

TEST_P(Casts, RoundToEvenAndSaturateBetweenAllTypes) {
  for (const Scalar from : kTypes) check_from(from, Schedule().tile({{N, 32}}));
}

TEST_P(Casts, GiveTheSameWhereAThreadHoldsNeighbours) {
  for (const Scalar from : kTypes) check_from(from, Schedule().tile({{N, 128}}).waves({{N, 1}}));
}

TEST_P(Casts, MakeZeroAndOneOfBooleans) {
  const Numbers x = integers(i32, {77}, 1);
  for (const Scalar to : kTypes) {
    Array y = poisoned(to, {77});
    KernelBuilder kernel("booleans");
    write(kernel.output("y", to, {N}), cast(read(kernel.input("x", i32, {N})) < 0, to));
    run(kernel.finish(), Schedule().tile({{N, 64}}), {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(y, tabulate(to, {77}, [&](int n) { return x(n) < 0; }))) << to_string(to);
  }
}

TEST_P(Casts, NarrowAndThenWidenWithoutStrayBits) {
  const Array x = edge_values(i32);
  for (const Scalar narrow : {u8, Scalar::i8, u16, Scalar::i16}) {
    Array y = poisoned(i32, x.shape()), nonzero = poisoned(i32, x.shape());
    KernelBuilder kernel("narrow");
    const Tile small = cast(read(kernel.input("x", i32, {N})), narrow);
    write(kernel.output("y", i32, {N}), cast(small, i32));
    write(kernel.output("nonzero", i32, {N}), cast(cast(small, Scalar::boolean), i32));
    run(kernel.finish(), Schedule(), {{"x", x}, {"y", y}, {"nonzero", nonzero}});
    const Numbers expected = converted(converted(x, narrow), i32);
    EXPECT_TRUE(same_bits(y, expected.array())) << to_string(narrow);
    EXPECT_TRUE(same_bits(nonzero, tabulate(i32, x.shape(), [&](int n) { return expected(n) != 0; })));
  }
}

TEST_P(Casts, KeepTheSignOfAProductThatIsZero) {
  const Numbers x = integers(f32, {77}, 1), factors = integers(f32, {77}, 2, -1, 1);
  for (const Scalar to : {f16, bf16}) {
    Array y = poisoned(to, {77});
    KernelBuilder kernel("product");
    const Tile product = read(kernel.input("x", f32, {N})) * read(kernel.input("factors", f32, {N}));
    write(kernel.output("y", to, {N}), cast(product, to));
    run(kernel.finish(), Schedule().tile({{N, 64}}), {{"x", x}, {"factors", factors}, {"y", y}});
    EXPECT_TRUE(same_bits(y, tabulate(to, {77}, [&](int n) { return x(n) * factors(n); }))) << to_string(to);
  }
}

TEST_P(Casts, LeaveADivisorItsOwnValue) {
  const Numbers x = integers(f32, {77}, 1), y = integers(f32, {77}, 2, 1, 9);
  Array quotient = poisoned(bf16, {77});
  KernelBuilder kernel("quotient");
  const Tile above = cast(read(kernel.input("x", f32, {N})), bf16);
  write(kernel.output("quotient", bf16, {N}), above / cast(read(kernel.input("y", f32, {N})), bf16));
  const CompiledKernel compiled =
      run(kernel.finish(), Schedule().tile({{N, 64}}), {{"x", x}, {"y", y}, {"quotient", quotient}});
  EXPECT_TRUE(same_bits(quotient, tabulate(bf16, {77}, [&](int n) { return x(n) / y(n); })));
  // The simulator does not read the PTX, in which the dividend once stood for both.
  if (!on_simulator()) return;
  EXPECT_EQ(count_in_ptx(compiled, "cvt.f32.bf16"), count_in_ptx(compiled, "div.rn.f32"));
}

TEST_P(Casts, BitcastsKeepEveryBit) {
  const std::vector<std::pair<Scalar, Scalar>> pairs = {{f32, u32},  {i32, f32},         {bf16, f16},
                                                        {u16, bf16}, {f16, Scalar::i16}, {u8, Scalar::e4m3}};
  for (const auto& [from, to] : pairs) {
    const Array x = random_bytes(from, {1040}, 2);
    Array y = poisoned(to, {1040});
    KernelBuilder kernel("bitcast");
    write(kernel.output("y", to, {N}), bitcast(read(kernel.input("x", from, {N})), to));
    run(kernel.finish(), Schedule().tile({{N, 1024}}), {{"x", x}, {"y", y}});
    EXPECT_TRUE(std::ranges::equal(x.bytes(), y.bytes())) << to_string(from) << " as " << to_string(to);
  }
}

TEST_P(Casts, ConstantsTakeTheirTilesType) {
  for (const Scalar type : kTypes) {
    Array y = poisoned(type, {3, 40});
    const int value = type == u8 || type == u16 || type == u32 ? 201 : -101;
    KernelBuilder kernel("constants");
    write(kernel.output("y", type, {M, N}), full(type, {M, N}, value));
    run(kernel.finish(), Schedule().tile({{M, 32}, {N, 32}}), {{"y", y}});
    EXPECT_TRUE(same_bits(y, tabulate(type, {3, 40}, [&](int) { return value; }))) << to_string(type);
  }
}

}  // namespace
}  // namespace swell::test
