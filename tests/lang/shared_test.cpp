#include <algorithm>
#include <cmath>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"

namespace swell::test {
namespace {

SWELL_DEVICE_SUITE(SharedTensors);
SWELL_ON_AMD_EMULATORS(SharedTensors);

/// Passes each tile of x through shared memory, and reverses its columns on the way out.
Kernel reverser(const std::function<SharedOptions()>& options) {
  KernelBuilder kernel("reverse");
  const Tensor x = kernel.input("x", bf16, {M, K}), y = kernel.output("y", bf16, {M, K});
  const Tensor tile = kernel.shared("tile", bf16, {M, K}, options());
  iterate(K, [&] {
    write(tile, read(x));
    write(y, read(tile, {.at = {{K, extent(K) - 1 - local_position(K)}}}));
  });
  return kernel.finish();
}

TEST_P(SharedTensors, HoldOneWorkgroupsPartAtTheirOwnPitch) {
  const std::vector<std::pair<std::function<SharedOptions()>, int>> shapes = {
      {[] { return SharedOptions{}; }, 32},
      {[] { return SharedOptions{.padding = 4}; }, 36},
      {[] { return SharedOptions{std::vector{tile_size(M), tile_size(K) + 4}}; }, 36},
      {[] { return SharedOptions{.padding = 1}; }, 33}};
  const Numbers x = integers(bf16, {150, 88}, 1, -100, 100);
  const Array expected = tabulate(
      bf16, {150, 88}, [&](int m, int k) { return x(m, std::min(k / 32 * 32 + 32, 88) - 1 - k % 32); });
  for (const auto& [options, pitch] : shapes) {
    Array y = poisoned(bf16, {150, 88});
    const CompiledKernel compiled =
        run(reverser(options), Schedule().tile({{M, 64}, {K, 32}}), {{"x", x}, {"y", y}}, {{M, K}});
    EXPECT_TRUE(same_bits(y, expected));
    if (on_cpu()) continue;
    EXPECT_EQ(compiled.explain().shared_bytes, 64 * pitch * 2);
  }
}

TEST_P(SharedTensors, AViewSeesItsParentsBytesAndPadding) {
  const Numbers x = integers(u32, {12, 8}, 2, 0, 1 << 30);
  KernelBuilder kernel("views");
  const Tensor words = kernel.shared("words", u32, {M, K}, {.padding = 2});
  const Tensor rest = kernel.view("rest", words, u8, {L}, {40, std::vector<Index>{120}});
  const Tensor halves = kernel.view("halves", rest, u16, {N}, {40, std::vector<Index>{16}});
  write(words, read(kernel.input("x", u32, {M, K})));
  write(kernel.output("y", u16, {L, N}), read(halves), {.at = {{L, origin(M) / 4}}});
  Array y = poisoned(u16, {3, 16});
  run(kernel.finish(), Schedule().tile({{M, 4}}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(u16, {3, 16}, [&](int tile, int n) {
                          return std::lround(x(tile * 4 + 2, n / 2)) >> (n % 2 * 16) & 0xFFFF;
                        })));
}

TEST_P(SharedTensors, ShareSpaceOnlyWhereTheirLivesDoNotOverlap) {
  const Numbers x = integers(f32, {70, 64}, 3);
  for (const bool overlap : {false, true}) {
    KernelBuilder kernel("lives");
    const Tensor first = kernel.shared("first", f32, {M, N}), second = kernel.shared("second", f32, {M, N});
    const AccessOptions next = {.at = {{N, (local_position(N) + 9) % 64}}};
    const Tile input = read(kernel.input("x", f32, {M, N}));
    write(first, input);
    write(second, read(first, next) * 2);
    write(kernel.output("y", f32, {M, N}), read(second, next) + (overlap ? read(first) : input));
    Array y = poisoned(f32, {70, 64});
    const CompiledKernel compiled =
        run(kernel.finish(), Schedule().tile({{M, 8}}).persistent(), {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(
        y, tabulate(f32, {70, 64}, [&](int m, int n) { return x(m, (n + 18) % 64) * 2 + x(m, n); })));
    if (on_cpu()) continue;
    EXPECT_EQ(compiled.explain().shared_bytes, overlap ? 4096 : 2048);
  }
}

TEST_P(SharedTensors, KeepTheirContentsFromStepToStep) {
  const Numbers x = integers(i32, {3, 200}, 4);
  KernelBuilder kernel("scan");
  const Tensor line = kernel.shared("line", i32, {M, N});
  write(line, read(kernel.input("x", i32, {M, N})));
  repeat(0, 8, {full(i32, {}, 1)}, [&](const Index&, const Tiles& distance) {
    write(line, read(line) + read(line, {.at = {{N, local_position(N) - Index(distance[0])}}}));
    return Tiles{distance[0] * 2};
  });
  write(kernel.output("y", i32, {M, N}), read(line));
  Array y = poisoned(i32, {3, 200});
  run(kernel.finish(), Schedule().tile({{M, 2}, {N, 256}}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {3, 200}, [&](int m, int n) {
                          return sum_over(0, n + 1, [&](int i) { return x(m, i); });
                        })));
}

TEST_P(SharedTensors, AreReadThroughAViewInsideALoop) {
  const Numbers x = integers(i32, {96}, 4);
  KernelBuilder kernel("viewed");
  const Tensor input = kernel.input("x", i32, {K}), tile = kernel.shared("tile", i32, {K});
  const Tensor bits = kernel.view("bits", tile, u32, {K}, {.offset_bytes = 0});
  write(kernel.output("y", i32, {}), iterate(K, zeros(i32, {}), [&](const Tile& total) {
          write(tile, read(input));
          return total + sum(cast(read(bits), i32), K);
        }));
  Array y = poisoned(i32, {});
  run(kernel.finish(), Schedule().tile({{K, 32}}), {{"x", x}, {"y", y}});
  EXPECT_EQ(y.to_doubles().front(), sum_over(0, 96, [&](int k) { return x(k); }));
}

TEST_P(SharedTensors, FeedProductsAndTakeTheirResults) {
  const Array a = integers(bf16, {100, 72}, 5, -2, 2), b = integers(bf16, {40, 72}, 6, -1, 1);
  KernelBuilder kernel("through_shared");
  const Tensor left = kernel.input("a", bf16, {M, K}), right = kernel.input("b", bf16, {N, K});
  const Tensor a_tile = kernel.shared("a_tile", bf16, {M, K}, {.padding = 8});
  const Tensor b_tile = kernel.shared("b_tile", bf16, {K, N}), c_tile = kernel.shared("c_tile", bf16, {N, M});
  write(c_tile, cast(iterate(K, zeros(f32, {M, N}),
                             [&](const Tile& acc) {
                               write(a_tile, read(left));
                               write(b_tile, read(right));
                               return mma(read(a_tile), read(b_tile), acc);
                             }),
                     bf16));
  write(kernel.output("c", bf16, {M, N}), read(c_tile));
  Array c = poisoned(bf16, {100, 40});
  run(kernel.finish(), Schedule().tile({{M, 64}, {N, 32}, {K, 32}}).overlap_products(),
      {{"a", a}, {"b", b}, {"c", c}});
  EXPECT_TRUE(same_bits(c, product_of(a, b, bf16)));
}

TEST_P(SharedTensors, SteerAKernelAtItsRaggedEndAndInSurplusWorkgroups) {
  const Numbers x = integers(i32, {90}, 7, 0, 5);
  KernelBuilder kernel("steer");
  const Tensor input = kernel.input("x", i32, {N}), copy = kernel.shared("copy", i32, {N});
  write(copy, read(input));
  const Tiles total = repeat(0, Index(read(copy, {.at = {{N, 0}}})), {zeros(i32, {N})},
                             [&](const Index&, const Tiles& so_far) {
                               return Tiles{so_far[0] + read(input, {.at = {{N, Index(read(copy))}}})};
                             });
  write(kernel.output("y", i32, {N}), total[0], {.mask = read(copy) > 0});
  Array y = poisoned(i32, {90});
  run(kernel.finish(), Schedule().tile({{N, 32}}).cluster(N, on_amd() ? 1 : 2), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {90}, [&](int n) {
                          return x(n) > 0 ? x(n - n % 32) * x(std::lround(x(n))) : poison(i32);
                        })));
}

}  // namespace
}  // namespace swell::test
