// The manual's C++ blocks, each in the surroundings that its page describes.
#include <gmock/gmock.h>

#include <iostream>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "common/paths.h"
#include "support/files.h"
#include "swell/gemm.h"
#include "swell/swell.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

class Manual : public testing::Test {
 protected:
  /// Has a number of each MXFP4 magnitude in every block, so that quantizing loses nothing.
  static Array exact_weights(int rows, int columns) {
    constexpr std::array kNumbers = {6.0, -0.5, 1.0, -1.5, 2.0, -3.0, 4.0};
    return tabulate(bf16, {rows, columns},
                    [&](int n, int k) { return kNumbers.at((n + k) % 7) * (1 << (n + k / 32) % 3); });
  }

  const Device simulator = Device::open("sim:sm_90a");
};

TEST_F(Manual, HasEveryBlockIncludedHere) {
  const std::string source = read_file(source_root() / "tests/examples/manual_test.cpp");
  EXPECT_EQ(occurrences(source, ".inc\"\n"), SWELL_MANUAL_EXAMPLES);
}

TEST_F(Manual, SchedulesALinearLayer) {
  testing::internal::CaptureStdout();
#include "language_1.inc"
#include "schedules_1.inc"
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("persistent"));
  const Array tokens = integers(bf16, {5, 128}, 1), weights = exact_weights(16, 128),
              result = poisoned(bf16, {5, 16});
  run(simulator, linear, schedule,
      {{"x", tokens}, {"w", quantize(weights.view(), Format::mxfp4)}, {"y", result}});
  const Numbers sums = product_of(tokens, weights);
  EXPECT_TRUE(
      same_bits(result, tabulate(bf16, {5, 16}, [&](int m, int n) { return std::max(sums(m, n), 0.0); })));
}

TEST_F(Manual, GathersRows) {
  KernelBuilder kernel("embed");
  const Tensor tokens = kernel.input("tokens", i32, {M}), table = kernel.input("table", f32, {L, N});
  const Tensor embedded = kernel.output("embedded", f32, {M, N});
#include "language_2.inc"
  const Numbers ids = integers(i32, {6}, 1, 0, 9), rows = integers(f32, {10, 8}, 2);
  const Array result = poisoned(f32, {6, 8});
  run(simulator, kernel.finish(), {}, {{"tokens", ids}, {"table", rows}, {"embedded", result}});
  EXPECT_TRUE(
      same_bits(result, tabulate(f32, {6, 8}, [&](int m, int n) { return rows(std::lround(ids(m)), n); })));
}

TEST_F(Manual, DecodesAnEncodingOfItsOwn) {
  KernelBuilder kernel("decode");
#include "language_3.inc"
  write(kernel.output("y", f32, {N, K}), cast(read(weights), f32));
  const Array words = tabulate(u32, {2, 1}, [](int n, int) { return n == 0 ? 0x76543210U : 0xFEDCBA98U; });
  const Array scales = vector_of(f32, {0.5, -4}), result = poisoned(f32, {2, 8});
  run(simulator, kernel.finish(), {},
      {{"weights", TensorView({2, 8}, {words.view(), scales.view()})}, {"y", result}});
  EXPECT_TRUE(same_bits(
      result, tabulate(f32, {2, 8}, [](int n, int k) { return n == 0 ? (k - 8) * 0.5 : k * -4.0; })));
}

TEST_F(Manual, ReversesRowsInSharedMemory) {
  KernelBuilder kernel("reverse");
  const Tensor x = kernel.input("x", bf16, {M, K});
#include "language_4.inc"
  write(kernel.output("y", bf16, {M, K}), reversed);
  write(kernel.output("bits", u16, {K}), read(first_row));
  const Numbers numbers = integers(bf16, {64, 32}, 1);
  const Array result = poisoned(bf16, {64, 32}), bits = poisoned(u16, {32});
  run(simulator, kernel.finish(), {}, {{"x", numbers}, {"y", result}, {"bits", bits}});
  EXPECT_TRUE(same_bits(result, tabulate(bf16, {64, 32}, [&](int m, int k) { return numbers(m, 31 - k); })));
  EXPECT_EQ(bits_at(bits, 5), bits_at(numbers.array(), 5));
}

TEST_F(Manual, RunsInTheSimulator) {
  const Kernel kernel = matmul();
  const Schedule schedule = Schedule().tile({{M, 64}, {N, 16}, {K, 32}});
  const Array a = integers(bf16, {70, 64}, 1), b = integers(bf16, {20, 64}, 2), c = poisoned(f32, {70, 20});
#include "simulator_1.inc"
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
}

class ManualOnAmd : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, ManualOnAmd, testing::Values("sim:gfx950 direct"), device_label);

TEST_P(ManualOnAmd, OrdersPhases) {
  const auto multiply = [](int m, int n) { return Work::multiply({{M, m}, {N, n}}); };
  const auto copy_a = [](int half) { return Work::copy("a", {{M, half}}); };
  const auto copy_b = [](int half) { return Work::copy("b", {{N, half}}); };
  const auto read_a = [](int half, int ahead) { return Work::read("a", {{M, half}}, ahead); };
  const auto read_b = [](int half, int ahead) { return Work::read("b", {{N, half}}, ahead); };
  Schedule schedule = Schedule().tile({{M, 64}, {N, 64}, {K, 64}}).waves({{M, 2}, {N, 2}});
#include "schedules_2.inc"
  const Array a = integers(bf16, {64, 320}, 1), b = integers(bf16, {64, 320}, 2), c = poisoned(f32, {64, 64});
  run(matmul(), schedule, {{"a", a}, {"b", b}, {"c", c}});
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
}

TEST_F(Manual, CapturesATile) {
  KernelBuilder kernel("show");
  const Tile tile = read(kernel.input("x", f32, {N}));
#include "debugging_1.inc"
  write(kernel.output("y", f32, {N}), tile);
  const Array x = vector_of(f32, {1.5, -2, 3}), y = poisoned(f32, {3});
  const CompiledKernel compiled = compile(kernel.finish(), {}, {.target = "sm_90a", .shape = {{N, 3}}});
  const Device& device = simulator;
  const Arguments tensors = {{"x", x}, {"y", y}};
  testing::internal::CaptureStdout();
#include "debugging_2.inc"
  EXPECT_THAT(testing::internal::GetCapturedStdout(), HasSubstr("1.5"));
  ASSERT_EQ(capture.printed.size(), 1);
  EXPECT_TRUE(same_bits(capture.printed[0].value, x));
}

TEST_F(Manual, QuantizesAndMultiplies) {
  const Array weights = exact_weights(64, 128), tokens = integers(bf16, {3, 128}, 1);
#include "runtime_1.inc"
  EXPECT_TRUE(same_bits(result, product_of(tokens, weights, bf16)));
}

TEST_F(Manual, PacksAFile) {
  const ScratchFolder folder;
  const Array weights = exact_weights(64, 128);
  SafetensorsWriter model;
  model.add("up_proj.weight", weights);
  model.write(folder.file("model.safetensors"));
  const std::filesystem::path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.file(""));
#include "formats_1.inc"
  std::filesystem::current_path(before);
  EXPECT_EQ(numbers.to_doubles(), weights.to_doubles());
}

}  // namespace
}  // namespace swell::test
