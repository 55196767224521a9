#include <algorithm>

#include "common/devices.h"
#include "common/kernels.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

SWELL_DEVICE_SUITE(Atomics);
SWELL_ON_AMD_EMULATORS(Atomics);

/// 0, 1, ... as i32.
Array counting(int count) {
  return tabulate(i32, {count}, [](int i) { return i; });
}

TEST_P(Atomics, AddEachElementOnceInEveryType) {
  for (const Scalar type : {i32, u32, f32, f16, bf16}) {
    const Numbers x = integers(type, {37, 21}, 1, type == u32 ? 0 : -3, 3),
                  start = integers(type, {21}, 2, 1, 9);
    KernelBuilder kernel("columns");
    atomic_add(kernel.output("y", type, {N}), read(kernel.input("x", type, {M, N})) + 1);
    Array y = start.array();
    // Most threads hold copies of this small tile, and the last cluster has a surplus workgroup.
    run(kernel.finish(), Schedule().tile({{M, 8}, {N, 4}}).cluster(M, cluster_on(device(), 2)),
        {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(
        y, tabulate(type, {21},
                    [&](int n) { return start(n) + sum_over(0, 37, [&](int m) { return x(m, n) + 1; }); })))
        << to_string(type);
  }
}

TEST_P(Atomics, GiveTheEarlierContents) {
  for (const Scalar type : {i32, f32, bf16}) {
    const Numbers x = integers(type, {19, 13}, 3), start = integers(type, {19, 13}, 4, 1, 20);
    KernelBuilder kernel("exchange");
    const Tensor total = kernel.output("total", type, {M, N});
    const Tile value = read(kernel.input("x", type, {M, N}));
    atomic_add(total, value);
    write(kernel.output("before", type, {M, N}), atomic_add(total, value, {.mask = position(N) != 5}));
    Array totals = start.array(), before = poisoned(type, {19, 13});
    run(kernel.finish(), Schedule().tile({{M, 2}, {N, 8}}),
        {{"x", x}, {"total", totals}, {"before", before}});
    EXPECT_TRUE(same_bits(
        before, tabulate(type, {19, 13}, [&](int m, int n) { return n == 5 ? 0 : start(m, n) + x(m, n); })));
    EXPECT_TRUE(same_bits(totals, tabulate(type, {19, 13}, [&](int m, int n) {
                            return start(m, n) + x(m, n) * (n == 5 ? 1 : 2);
                          })));
  }
}

TEST_P(Atomics, HandEachElementItsOwnSlot) {
  KernelBuilder kernel("compact");
  const Tile slot = atomic_add(kernel.output("count", i32, {}), full(i32, {N}, 1));
  write(kernel.output("y", i32, {L}), cast(position(N), i32), {.at = {{L, Index(slot)}}});
  Array count(i32, {}), y = poisoned(i32, {333});
  run(kernel.finish(), Schedule().tile({{N, 64}}), {{"count", count}, {"y", y}}, {.shape = {{N, 333}}});
  std::ranges::sort(y.as<std::int32_t>());
  EXPECT_TRUE(same_bits(y, counting(333)));
  EXPECT_EQ(count.as<std::int32_t>()[0], 333);
}

TEST_P(Atomics, HandEachWorkgroupOneTicket) {
  KernelBuilder kernel("tickets");
  const Tile ticket = atomic_add(kernel.output("count", i32, {}), full(i32, {}, 1));
  write(kernel.output("y", i32, {M, N}), broadcast(ticket, {M, N}));
  const Kernel tickets = kernel.finish();
  for (const Schedule& schedule : {Schedule(), Schedule().persistent().cluster(M, cluster_on(device(), 2))}) {
    Array count(i32, {}), y = poisoned(i32, {11, 256});
    run(tickets, Schedule(schedule).tile({{M, 1}}), {{"count", count}, {"y", y}});
    std::ranges::sort(y.as<std::int32_t>());
    EXPECT_TRUE(same_bits(y, tabulate(i32, {11, 256}, [](int m, int) { return m; })));
  }
}

TEST_P(Atomics, BuildAHistogramInSharedMemory) {
  const Numbers x = integers(i32, {5, 700}, 5, -2, 21);
  KernelBuilder kernel("histogram");
  const Tensor input = kernel.input("x", i32, {M, K}),
               bins = kernel.shared("bins", i32, {M, L}, {.padding = 3});
  write(bins, zeros(i32, {M, L}));
  iterate(K, [&] { atomic_add(bins, full(i32, {M, K}, 1), {.at = {{L, Index(read(input))}}}); });
  write(kernel.output("y", i32, {M, L}), read(bins));
  Array y = poisoned(i32, {5, 20});
  run(kernel.finish(), Schedule().tile({{M, 2}, {K, 128}}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {5, 20}, [&](int m, int bin) {
                          return sum_over(0, 700, [&](int k) { return x(m, k) == bin; });
                        })));
}

TEST_P(Atomics, AddTheProductsOfWorkgroupsThatSplitK) {
  const Array a = integers(bf16, {70, 200}, 6), b = integers(bf16, {20, 200}, 7);
  KernelBuilder kernel("split");
  atomic_add(kernel.output("c", f32, {M, N}), mma(read(kernel.input("a", bf16, {M, K})),
                                                  read(kernel.input("b", bf16, {N, K})), zeros(f32, {M, N})));
  const Kernel split = kernel.finish();
  for (const int k_waves : {1, 2}) {
    Array c(f32, {70, 20});
    run(split, Schedule().tile({{M, 64}, {N, 16}, {K, 64}}).waves({{M, 4}, {K, k_waves}}).stage({"a", "b"}),
        {{"a", a}, {"b", b}, {"c", c}});
    EXPECT_TRUE(same_bits(c, product_of(a, b)));
  }
}

TEST_P(Atomics, GiveBackTheSignOfZero) {
  for (const Scalar type : {f32, f16}) {
    KernelBuilder kernel("signs");
    write(kernel.output("before", type, {N}),
          atomic_add(kernel.output("total", type, {N}), full(type, {N}, 1)));
    Array total = vector_of(type, {-0.0, 0.0}), before = poisoned(type, {2});
    run(kernel.finish(), Schedule(), {{"total", total}, {"before", before}});
    EXPECT_TRUE(same_bits(before, vector_of(type, {-0.0, 0.0})));
  }
}

TEST_P(Atomics, LeaveTheOtherHalfOfAWordAsItIs) {
  KernelBuilder kernel("halves");
  atomic_add(kernel.output("y", bf16, {N}), full(bf16, {N}, 1), {.mask = position(N) % 3 == 0});
  // Between the zeros lie signalling NaNs, which even adding -0 would change.
  Array y(bf16, {7});
  const auto bits = std::span(reinterpret_cast<std::uint16_t*>(y.bytes().data()), 7);
  for (int n = 0; n < 7; ++n) bits[n] = n % 3 == 0 ? 0 : 0x7F81;
  run(kernel.finish(), Schedule().tile({{N, 1}}), {{"y", y}});
  for (int n = 0; n < 7; ++n) EXPECT_EQ(bits[n], n % 3 == 0 ? 0x3F80 : 0x7F81) << n;
}

TEST_P(Atomics, OfOneStepComeBeforeThoseOfTheNext) {
  KernelBuilder kernel("order");
  const Tensor count = kernel.output("count", i32, {}), output = kernel.output("y", i32, {K});
  iterate(K, [&] { write(output, atomic_add(count, full(i32, {K}, 1)) / 128); });
  Array counter(i32, {}), y = poisoned(i32, {1024});
  run(kernel.finish(), Schedule().tile({{K, 128}}), {{"count", counter}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {1024}, [](int k) { return k / 128; })));
}

TEST_P(Atomics, AVolatileReadOfTheirSumIsOneValueInAllThreads) {
  KernelBuilder kernel("snapshot");
  const Tensor count = kernel.output("count", i32, {});
  atomic_add(count, full(i32, {M}, 1));
  write(kernel.output("y", i32, {M, N}), broadcast(read(count, {.is_volatile = true}), {M, N}));
  const int rows = on_gpu() ? 2000 : 9;
  Array counter(i32, {}), y = poisoned(i32, {rows, 256});
  const CompiledKernel compiled =
      run(kernel.finish(), Schedule().tile({{M, 1}}).waves({{N, 8}}), {{"count", counter}, {"y", y}});
  const Numbers seen = y;
  EXPECT_TRUE(same_bits(
      y, tabulate(i32, {rows, 256}, [&](int m, int) { return std::clamp<double>(seen(m, 0), 1, rows); })));
  // Waves that read at different times would disagree, so one of them passes its value on.
  EXPECT_TRUE(on_cpu() || count_in_ptx(compiled, on_amd() ? "ds_read" : "ld.shared") == 1);
}

}  // namespace
}  // namespace swell::test
