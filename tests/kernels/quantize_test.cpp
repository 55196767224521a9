// The device's quantizer against the host's, which shares no code with it.

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "common/devices.h"
#include "common/errors.h"
#include "swell/operator.h"
#include "swell/swell.h"

namespace swell {
namespace {

SWELL_DEVICE_SUITE(DeviceQuantize);
SWELL_ON_AMD_EMULATORS(DeviceQuantize);

/// Numbers of few bits, so that many are ties, with rows from the subnormals to the largest.
Array hard_matrix(Scalar type, std::int64_t columns) {
  const std::vector<int> exponents =
      type == f16 ? std::vector{-24, -10, 0, 3, 8, 0, 0} : std::vector{-133, -120, 0, 3, 119, 0, 0};
  std::mt19937 random(1);
  std::vector<double> numbers;
  for (const int exponent : exponents) {
    for (int column = 0; column < columns; ++column) {
      const double significand = static_cast<double>(random() % (113 + column / 32 * 37 % 140));
      numbers.push_back(std::ldexp(random() % 2 == 0 ? significand : -significand,
                                   exponent - static_cast<int>(random() % 4 * (random() % 6))));
    }
  }
  std::fill_n(numbers.end() - 2 * columns, columns, 0.0);
  numbers.end()[-1] = NAN;
  numbers.end()[-40] = -INFINITY;
  Array matrix = Array::from_doubles(type, {std::ssize(exponents), columns}, numbers);
  // The NaN's sign.
  matrix.bytes().back() |= std::byte{0x80};
  return matrix;
}

void expect_as_on_host(const Device& device, const Array& matrix, const PackedMatrix& expected,
                       ScaleRule rule = ScaleRule::floor) {
  std::vector<Array> poison;
  for (const PackedMatrix::Part& part : expected.parts())
    std::ranges::fill(poison.emplace_back(part.array).bytes(), std::byte{0xA5});
  const DeviceTensor x = device.upload(matrix);
  const DeviceTensor result =
      device.upload(PackedMatrix(expected.packing(), expected.rows(), expected.columns(), poison));
  const Quantizer quantizer(device, expected.packing(), rule);
  quantizer.launch(x.view().parts[0], result);
  for (const int part : {0, 1}) {
    EXPECT_TRUE(result.download(part) == expected.parts()[part].array)
        << to_string(expected.packing().format) << " from " << to_string(matrix.type()) << ", part " << part;
  }
}

TEST_P(DeviceQuantize, GivesTheHostsMxBytesUnderEachRule) {
  for (const auto& [type, rule] :
       {std::pair{bf16, ScaleRule::floor}, {f32, ScaleRule::rceil}, {f16, ScaleRule::even}}) {
    const Array matrix = hard_matrix(type, 2144);
    for (const Format format : {Format::mxfp4, Format::mxfp8})
      expect_as_on_host(device(), matrix, quantize(matrix.view(), format, rule), rule);
  }
}

TEST_P(DeviceQuantize, ZeroesThePaddingOfAnOutputWithGapsBetweenItsRows) {
  const Array matrix = hard_matrix(bf16, 160);
  const PackedMatrix expected = pack(quantize(matrix.view(), Format::mxfp4), DataLayout::k_major);
  ASSERT_EQ(expected.part("").view().shape, (Shape{1, 7, 128}));
  Array memory(u8, {7, 132});
  std::ranges::fill(memory.bytes(), std::byte{0xA5});
  const Array scales(u8, {7, 5});
  TensorView y = expected;
  y.parts[1] = scales.view();
  y.parts[0] = {memory.view().data, u8, {1, 7, 128}, {924, 132, 1}};
  Operator(device(), "quantize", {"format=mxfp4", "layout=k_major"}).run({{"x", matrix}, {"y", y}});
  EXPECT_TRUE(Array(y.parts[0]) == expected.part(""));
  EXPECT_THAT(Array(ArrayView{memory.bytes().data() + 128, u8, {7, 4}, {132, 1}}).to_doubles(),
              testing::Each(0xA5));
}

TEST_P(DeviceQuantize, RoundsTiesToEvenAndFollowsTheScaleRule) {
  std::vector<double> numbers = {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, std::nextafter(0.25F, 1.0F)};
  numbers.resize(96);
  numbers[32] = 7;
  numbers[64] = 7.99;
  const DeviceTensor x = device().upload(Array::from_doubles(f32, {3, 32}, numbers));
  for (const auto& [rule, scale, seven] :
       {std::tuple(ScaleRule::floor, 127, 6), {ScaleRule::rceil, 128, 8}}) {
    const DeviceTensor result = device().upload(quantize(Array(f32, {3, 32}).view(), Format::mxfp4));
    Quantizer(device(), {Format::mxfp4}, rule).launch(x.view().parts[0], result);
    EXPECT_THAT(result.download(1).to_doubles(), testing::ElementsAre(127, scale, scale));
    const std::vector<double> values =
        dequantize(PackedMatrix({Format::mxfp4}, 3, 32, {result.download(0), result.download(1)}))
            .to_doubles();
    EXPECT_THAT(std::span(values).first(8), testing::ElementsAre(0, 1, 1, 2, 2, 4, 4, 0.5));
    EXPECT_EQ(values[32], seven);
  }
}

TEST_P(DeviceQuantize, RoundsATinyNegativeToFnuzsOnlyZero) {
  const Dim N("N");
  KernelBuilder kernel("narrow");
  const Tensor x = kernel.input("x", f32, {N});
  write(kernel.output("y", Scalar::e4m3fnuz, {N}), cast(read(x), Scalar::e4m3fnuz));
  const Array y = Array::from_doubles(Scalar::e4m3fnuz, {1}, std::vector{1.0});
  run(kernel.finish(), Schedule().tile({{N, 256}}),
      {{"x", Array::from_doubles(f32, {1}, std::vector{-1e-9})}, {"y", y}});
  EXPECT_EQ(y.bytes()[0], std::byte{0});
}

TEST_P(DeviceQuantize, GivesTheHostsE4m3BytesForRaggedRows) {
  for (const Scalar type : {bf16, f32}) {
    const Array matrix = hard_matrix(type, type == f32 ? 301 : 4200);
    for (const Scaling scaling : {Scaling::row, Scaling::row_block128})
      expect_as_on_host(device(), matrix, quantize(matrix.view(), Format::e4m3, scaling));
  }
}

TEST_P(DeviceQuantize, DecodesEachLayout) {
  std::vector<double> numbers(35 * 288);
  for (int i = 0; i < std::ssize(numbers); ++i) numbers[i] = std::ldexp(i * 7 % 23 - 11.5, i / 32 % 9 - 4);
  const Array matrix = Array::from_doubles(f32, {35, 288}, numbers);
  const PackedMatrix fp4 = quantize(matrix.view(), Format::mxfp4);
  const Dequantizer dequantizer(device());
  for (const PackedMatrix& packed :
       {fp4, pack(fp4, DataLayout::sm90_native), pack(fp4, DataLayout::shuffled, ScaleLayout::shuffled),
        quantize(matrix.view(), Format::e4m3, Scaling::block128)}) {
    const DeviceTensor source = device().upload(packed), result = device().allocate(f32, {35, 288});
    dequantizer.launch(source, result.view().parts[0]);
    EXPECT_TRUE(result.download() == dequantize(packed)) << to_string(packed.packing().layout);
  }
}

TEST(Quantizer, RefusesWhatItCannotWrite) {
  const Device cpu = Device::open("cpu");
  EXPECT_THAT(test::error_of([&] { Quantizer(cpu, {Format::f16}); }), testing::HasSubstr("on the host"));
  const PackedMatrix result = quantize(Array(f32, {2, 32}).view(), Format::mxfp4);
  EXPECT_THAT(
      test::error_of([&] { Quantizer(cpu, {Format::mxfp4}).launch(Array(f32, {2, 64}).view(), result); }),
      testing::HasSubstr("the first u8 [2, 32]"));
}

}  // namespace
}  // namespace swell
