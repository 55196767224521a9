// Formats and layouts that the compiler has never heard of.
#include <cmath>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

using Indices = std::vector<Index>;

constexpr int kRows = 72, kDepth = 384, kTokens = 21;

/// Eight 4-bit integers, offset by 8, in a word; an f16 scale for every 64 of them; an f32 scale for each
/// row.
Encoding int4() {
  const auto parts = [](const Indices& sizes) {
    return std::vector<Part>{{"", u32, {sizes[0], sizes[1] / 8}},
                             {"_group", f16, {sizes[1] / 64, sizes[0]}},
                             {"_row", f32, {sizes[0]}}};
  };
  const auto decode = [](const PartReader& part, const Indices& at) {
    const Tile code = (part(0, {at[0], at[1] / 8}) >> (at[1] % 8 * 4)) & 15;
    return scaled((cast(code, f16) - 8) * part(1, {at[1] / 64, at[0]}), part(2, {at[0]}));
  };
  return {"int4", {1, 64}, parts, decode};
}

/// f16 in blocks of 8 rows and 16 columns, each with its columns outermost.
Encoding blocked() {
  const auto parts = [](const Indices& sizes) {
    return std::vector<Part>{{"", f16, {ceil_div(sizes[0], 8), ceil_div(sizes[1], 16), 128}}};
  };
  const auto decode = [](const PartReader& part, const Indices& at) {
    return part(0, {at[0] / 8, at[1] / 16, at[1] % 16 * 8 + at[0] % 8});
  };
  return {"blocked", {1, 1}, parts, decode};
}

class Encodings : public DeviceTest {
 protected:
  /// Multiplies by `weights`, which hold `numbers`, with the weights in registers and in shared memory.
  void check_products(const Encoding& encoding, const TensorView& weights, const Array& numbers) const {
    KernelBuilder kernel("encoded");
    const Tensor a = kernel.input("a", f16, {M, K}), b = kernel.input("b", encoding, {N, K});
    write(kernel.output("c", f32, {M, N}), iterate(K, full(f32, {M, N}, 3), [&](const Tile& acc) {
                                             return mma(read(a), named("decoded", read(b)), acc);
                                           }) - 3);
    const Kernel product = kernel.finish();
    const Array tokens = integers(f16, {kTokens, numbers.shape()[1]}, 9),
                expected = product_of(tokens, numbers);
    const Schedule narrow = Schedule().tile({{M, 16}, {N, 64}, {K, 128}}).waves({{N, 4}});
    const std::vector<std::pair<Schedule, bool>> schedules = {
        {narrow, false},
        {Schedule(narrow).stage({"b"}, {Memory::registers, 1}), false},
        {Schedule(narrow).stage({"a", "b"}, {.ahead = 2, .by = producer_on(device())}).overlap_products(),
         true},
        {Schedule().tile({{M, 64}, {N, 32}, {K, 64}}).stage({"b"}, {.ahead = 1}).stage({"decoded"}), true}};
    for (const auto& [schedule, copies] : schedules) {
      Array c = poisoned(f32, expected.shape());
      const CompiledKernel compiled =
          run(product, schedule, {{"a", tokens}, {"b", weights}, {"c", c}}, {{M}});
      EXPECT_TRUE(same_bits(c, expected)) << to_string(schedule);
      if (on_cpu()) continue;
      EXPECT_GT(count_in_ptx(compiled, on_amd() ? "v_mfma" : "wgmma.mma_async"), 0);
      if (on_amd()) continue;
      EXPECT_EQ(count_in_ptx(compiled, "cp.async.bulk") > 0, copies);
      EXPECT_EQ(occurrences(to_string(compiled.explain()), "plain loads"), 0)
          << to_string(compiled.explain());
    }
  }
};
SWELL_ON_EVERY_DEVICE(Encodings);
SWELL_ON_AMD_EMULATORS(Encodings);

TEST_P(Encodings, AUsersFormatFeedsTheTensorCores) {
  const Array words = random_bytes(u32, {kRows, kDepth / 8}, 1);
  const Numbers groups = integers(f16, {kDepth / 64, kRows}, 2, -5, 5),
                rows = integers(f32, {kRows}, 3, 1, 7);
  const Array numbers = tabulate(f32, {kRows, kDepth}, [&](int n, int k) {
    const auto code = static_cast<int>(bits_at(words, (n * kDepth + k) / 8) >> (k % 8 * 4) & 15);
    return (code - 8) * groups(k / 64, n) * rows(n);
  });
  check_products(int4(), {{kRows, kDepth}, {words.view(), groups.array().view(), rows.array().view()}},
                 numbers);
}

TEST_P(Encodings, AUsersLayoutNeverReadsItsPadding) {
  const Numbers numbers = integers(f16, {69, 200}, 4);
  const Array blocks = tabulate(f16, {9, 13, 128}, [&](int down, int across, int place) {
    const int n = down * 8 + place % 8, k = across * 16 + place / 8;
    return n < 69 && k < 200 ? numbers(n, k) : std::nan("");
  });
  check_products(blocked(), {{69, 200}, {blocks.view()}}, numbers.array());
}

TEST_P(Encodings, EveryBuiltInLayoutDecodesOutsideAProduct) {
  const PackedMatrix matrix = random_mxfp4(37, 288, 5, 120, 130);
  for (const DataLayout layout : {DataLayout::row_major, DataLayout::shuffled, DataLayout::k_major,
                                  DataLayout::sm90_native, DataLayout::sm90_native_wide}) {
    const PackedMatrix packed =
        pack(matrix, layout, layout == DataLayout::shuffled ? ScaleLayout::shuffled : ScaleLayout::row_major);
    KernelBuilder kernel("decode");
    write(kernel.output("y", f32, {N, K}), read(kernel.input("w", packed.packing(), {N, K})));
    Array y = poisoned(f32, {37, 288});
    run(kernel.finish(), Schedule().tile({{N, 16}, {K, 64}}), {{"w", packed}, {"y", y}});
    EXPECT_TRUE(same_bits(y, dequantize(matrix))) << to_string(layout);
  }
}

TEST_P(Encodings, TheLayoutForEightBitProductsDecodesOutsideOneToo) {
  const PackedMatrix matrix = random_mxfp4(37, 96, 5, 119, 130),
                     packed = pack(matrix, DataLayout::sm90_native_fp8);
  KernelBuilder kernel("decode");
  write(kernel.output("y", f32, {N, K}), read(kernel.input("w", packed.packing(), {N, K})));
  Array y = poisoned(f32, {37, 96});
  run(kernel.finish(), Schedule().tile({{N, 16}, {K, 64}}), {{"w", packed}, {"y", y}});
  EXPECT_TRUE(same_bits(y, dequantize(matrix)));
}

TEST_P(Encodings, AnEncodedTensorCanBeGathered) {
  const PackedMatrix matrix = random_mxfp4(50, 96, 6, 100, 150);
  const PackedMatrix packed = pack(matrix, DataLayout::shuffled, ScaleLayout::shuffled);
  const Numbers rows = integers(i32, {19}, 7, 0, 49), numbers = dequantize(matrix);
  KernelBuilder kernel("embed");
  const Index row(read(kernel.input("rows", i32, {M})));
  write(kernel.output("y", f32, {M, K}),
        read(kernel.input("w", packed.packing(), {N, K}), {.at = {{N, row}}}));
  Array y = poisoned(f32, {19, 96});
  run(kernel.finish(), Schedule().tile({{M, 8}, {K, 64}}), {{"rows", rows}, {"w", packed}, {"y", y}});
  EXPECT_TRUE(
      same_bits(y, tabulate(f32, {19, 96}, [&](int m, int k) { return numbers(std::lround(rows(m)), k); })));
}

}  // namespace
}  // namespace swell::test
