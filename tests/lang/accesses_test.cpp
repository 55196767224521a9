#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "common/devices.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "common/portable.h"

namespace swell::test {
namespace {

using testing::HasSubstr;

SWELL_DEVICE_SUITE(Accesses);
SWELL_ON_AMD_EMULATORS(Accesses);

Kernel copy_kernel(Scalar type, const AccessOptions& options = {}) {
  KernelBuilder kernel("copy");
  write(kernel.output("y", type, {M, N}), read(kernel.input("x", type, {M, N}), options), options);
  return kernel.finish();
}

/// A [19, 40] view of `array`.
ArrayView window(const Array& array, int offset, std::int64_t row_stride, std::int64_t column_stride) {
  return {static_cast<std::byte*>(array.view().data) + offset * byte_size(array.type()),
          array.type(),
          {19, 40},
          {row_stride, column_stride}};
}

TEST_P(Accesses, CopyEveryWidthOfElement) {
  for (const Scalar type : {u8, f16, f32, i64}) {
    for (const Schedule& schedule : {Schedule(), Schedule().stage({"x", "y"})}) {
      const Array x = random_bytes(type, {45, 80}, 1);
      Array y = poisoned(type, {45, 80});
      run(copy_kernel(type), Schedule(schedule).tile({{M, 32}, {N, 64}}), {{"x", x}, {"y", y}});
      EXPECT_TRUE(y == x) << to_string(type) << " " << to_string(schedule);
    }
  }
}

TEST_P(Accesses, FollowStridesAndLeaveTheGapsAlone) {
  const Numbers x = integers(f16, {4096}, 2, -1000, 1000);
  // Padded rows, an odd start, odd rows, columns as the fast axis, and no unit stride.
  const std::vector<std::array<int, 3>> views = {{0, 48, 1}, {1, 48, 1}, {8, 41, 1}, {0, 1, 24}, {2, 200, 3}};
  for (std::size_t i = 0; i < views.size(); ++i) {
    const std::array<int, 3>&from = views[i], &to = views[(i + 2) % views.size()];
    std::vector<double> expected(4096, poison(f16));
    for (int m = 0; m < 19; ++m) {
      for (int n = 0; n < 40; ++n)
        expected[to[0] + m * to[1] + n * to[2]] = x(from[0] + m * from[1] + n * from[2]);
    }
    for (const Schedule& schedule : {Schedule(), Schedule().stage({"x", "y"})}) {
      Array y = poisoned(f16, {4096});
      run(copy_kernel(f16), Schedule(schedule).tile({{M, 16}, {N, 32}}),
          {{"x", window(x.array(), from[0], from[1], from[2])}, {"y", window(y, to[0], to[1], to[2])}},
          {{M}});
      EXPECT_TRUE(same_bits(y, vector_of(f16, expected))) << "view " << i << " " << to_string(schedule);
    }
  }
}

TEST_P(Accesses, AStrideOfZeroRepeatsARow) {
  const Numbers x = integers(f32, {40}, 3);
  Array y = poisoned(f32, {19, 40});
  run(copy_kernel(f32), Schedule().tile({{M, 8}, {N, 32}}).stage({"x"}),
      {{"x", window(x.array(), 0, 0, 1)}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(f32, {19, 40}, [&](int, int n) { return x(n); })));
}

TEST_P(Accesses, OneCompiledKernelTakesAnySizeThatMeetsItsAssumption) {
  const CompiledKernel copy =
      compile(copy_kernel(bf16), Schedule().tile({{M, 16}, {N, 64}}).assume(N % 8 == 0),
              {.target = device().target()});
  for (const Shape& shape : {Shape{1, 8}, {16, 64}, {33, 136}, {0, 8}, {3, 0}}) {
    const Array x = integers(bf16, shape, 4);
    Array y = poisoned(bf16, shape);
    copy.run(device(), {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(y, x));
  }
  const Array x(bf16, {2, 12}), y = poisoned(bf16, {2, 12});
  EXPECT_THAT(error_of([&] { copy.run(device(), {{"x", x}, {"y", y}}); }), HasSubstr("N % 8 == 0"));
  EXPECT_TRUE(same_bits(y, poisoned(bf16, {2, 12})));
}

TEST_P(Accesses, AShiftedReadGivesZerosOutsideEachDimension) {
  const Numbers x = integers(f32, {21, 44}, 5);
  KernelBuilder kernel("stencil");
  const Tensor input = kernel.input("x", f32, {M, N});
  const auto shifted = [&](int down, int right) {
    return read(input, {.at = {{M, position(M) + down}, {N, position(N) + right}}});
  };
  write(kernel.output("y", f32, {M, N}),
        shifted(0, 1) + shifted(0, -1) * 2 + shifted(-1, 0) * 3 + shifted(2, 5) * 4);
  const Kernel stencil = kernel.finish();
  const auto at = [&](int m, int n) { return m < 0 || m >= 21 || n < 0 || n >= 44 ? 0 : x(m, n); };
  const Array expected = tabulate(f32, {21, 44}, [&](int m, int n) {
    return 0 + at(m, n + 1) + at(m, n - 1) * 2 + at(m - 1, n) * 3 + at(m + 2, n + 5) * 4;
  });
  for (const Schedule& schedule : {Schedule(), Schedule().stage({"x"})}) {
    Array y = poisoned(f32, {21, 44});
    run(stencil, Schedule(schedule).tile({{M, 8}, {N, 32}}), {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(y, expected)) << to_string(schedule);
  }
}

TEST_P(Accesses, AGatherReadsZerosForIndicesOutside) {
  const Numbers table = integers(bf16, {30, 72}, 6);
  for (const Scalar type : {i32, Scalar::i8, u16}) {
    const Numbers rows = integers(type, {45}, 7, type == u16 ? 0 : -4, 34);
    KernelBuilder kernel("gather");
    const Index row(read(kernel.input("rows", type, {M})));
    write(kernel.output("y", bf16, {M, N}), read(kernel.input("table", bf16, {L, N}), {.at = {{L, row}}}));
    Array y = poisoned(bf16, {45, 72});
    run(kernel.finish(), Schedule().tile({{M, 16}, {N, 64}}).stage({"table"}),
        {{"rows", rows}, {"table", table}, {"y", y}}, {{L, M}});
    EXPECT_TRUE(same_bits(y, tabulate(bf16, {45, 72}, [&](int m, int n) {
                            return rows(m) < 0 || rows(m) >= 30 ? 0 : table(std::lround(rows(m)), n);
                          })));
  }
}

TEST_P(Accesses, AScatterDropsIndicesOutside) {
  const Numbers x = integers(f32, {23, 20}, 8);
  const Array rows = tabulate(i32, {23}, [](int m) { return m * 7 % 23 * 2 - 3; });
  KernelBuilder kernel("scatter");
  const Index row(read(kernel.input("rows", i32, {M})));
  write(kernel.output("y", f32, {L, N}), read(kernel.input("x", f32, {M, N})), {.at = {{L, row}}});
  Array y = poisoned(f32, {36, 20});
  run(kernel.finish(), Schedule().tile({{M, 16}, {N, 16}}).stage({"y"}),
      {{"rows", rows}, {"x", x}, {"y", y}});
  // 10 is the inverse of 7 modulo 23.
  EXPECT_TRUE(same_bits(y, tabulate(f32, {36, 20}, [&](int l, int n) {
                          return l % 2 == 0 ? poison(f32) : x((l + 3) / 2 * 10 % 23, n);
                        })));
}

TEST_P(Accesses, AMaskTurnsOffReadsAndWrites) {
  const Numbers x = integers(i32, {21, 48}, 9);
  KernelBuilder kernel("masks");
  const Tensor input = kernel.input("x", i32, {M, N});
  const Tile lower = read(input, {.mask = position(N) <= position(M) * 2});
  write(kernel.output("y", i32, {M, N}), lower + 1, {.mask = read(input) != 3});
  Array y = poisoned(i32, {21, 48});
  run(kernel.finish(), Schedule().tile({{M, 16}, {N, 32}}).stage({"x", "y"}), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, tabulate(i32, {21, 48}, [&](int m, int n) {
                          return x(m, n) == 3 ? poison(i32) : n <= m * 2 ? x(m, n) + 1 : 1;
                        })));
}

TEST_P(Accesses, AnUncheckedIndexOutsideItsTensorIsAFault) {
  KernelBuilder kernel("unchecked");
  const Index row(read(kernel.input("rows", i32, {M})) - 1);
  const int line = __LINE__ + 1;
  const Tile gathered = read(kernel.input("x", f32, {L}), {.at = {{L, row}}, .unchecked = true});
  write(kernel.output("y", f32, {M}), gathered);
  const Kernel gather = kernel.finish();
  const Array x = vector_of(f32, {5, 6, 7}), good = vector_of(i32, {3, 1, 2}),
              bad = vector_of(i32, {3, 4, 2});
  Array y = poisoned(f32, {3});
  run(gather, Schedule().tile({{M, 8}}), {{"rows", good}, {"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, vector_of(f32, {7, 5, 6})));
  // AMD's buffer accesses are checked by the hardware, and read zero.
  if (on_gpu() || on_amd()) return;
  EXPECT_THAT(error_of([&] { run(gather, Schedule().tile({{M, 8}}), {{"rows", bad}, {"x", x}, {"y", y}}); },
                       Error::Kind::fault),
              HasSubstr("accesses_test.cpp:" + std::to_string(line)));
}

TEST_P(Accesses, AWorkgroupReadsBackWhatItWrote) {
  const Numbers x = integers(i32, {40, 64}, 10);
  KernelBuilder kernel("mirror");
  const Tensor data = kernel.output("data", i32, {M, N}, {.may_overlap = true});
  write(data, read(kernel.input("x", i32, {M, N})) + 1);
  repeat(0, 3, {}, [&](const Index& i, const Tiles& none) {
    write(data, read(data, {.at = {{N, (position(N) + 17) % 64}}}) * 2 + i);
    return none;
  });
  Array y = x.array();
  run(kernel.finish(), Schedule().tile({{M, 16}}), {{"x", y}, {"data", y}});
  EXPECT_TRUE(
      same_bits(y, tabulate(i32, {40, 64}, [&](int m, int n) { return (x(m, (n + 51) % 64) + 1) * 8 + 4; })));
}

TEST_P(Accesses, VolatileAndNonTemporalFlagsReachTheAssembly) {
  const Array x = integers(f32, {20, 100}, 11);
  for (const bool is_volatile : {true, false}) {
    const AccessOptions options = {.is_volatile = is_volatile, .non_temporal = !is_volatile};
    KernelBuilder kernel("flags");
    const Tensor input = kernel.input("x", f32, {M, N}), output = kernel.output("y", f32, {M, N});
    iterate(N, [&] { write(output, read(input, options), options); });
    Array y = poisoned(f32, {20, 100});
    const CompiledKernel compiled =
        run(kernel.finish(),
            Schedule().tile({{M, 16}, {N, 32}}).stage({"x"}, {Memory::registers, is_volatile ? 0 : 2}),
            {{"x", x}, {"y", y}});
    EXPECT_TRUE(same_bits(y, x));
    if (on_amd()) {
      const int accesses = count_in_ptx(compiled, "global_load") + count_in_ptx(compiled, "global_store") +
                           count_in_ptx(compiled, "buffer_load") + count_in_ptx(compiled, "buffer_store");
      EXPECT_GT(accesses, 0);
      EXPECT_EQ(count_in_ptx(compiled, is_volatile ? " sc0 sc1" : " nt"), accesses);
    }
    if (on_cpu() || on_amd()) continue;
    for (const std::string kind : {"ld", "st"}) {
      const int flagged = count_in_ptx(compiled, kind + (is_volatile ? ".volatile.global" : ".global.cs"));
      EXPECT_GT(flagged, 0);
      EXPECT_EQ(count_in_ptx(compiled, kind + ".global"), is_volatile ? 0 : flagged);
    }
  }
}

TEST_P(Accesses, AnElementThatDoesNotExistReadsNothingOfAnotherWorkgroupsOutput) {
  const Numbers x = integers(f32, {45}, 13);
  KernelBuilder kernel("backwards");
  const Tensor y = kernel.output("y", f32, {N});
  write(y, read(kernel.input("x", f32, {N})));
  write(y, read(y, {.at = {{N, origin(N) + extent(N) - 1 - local_position(N)}}}));
  Array result = poisoned(f32, {45});
  run(kernel.finish(), Schedule().tile({{N, 32}}), {{"x", x}, {"y", result}});
  EXPECT_TRUE(same_bits(result, tabulate(f32, {45}, [&](int n) { return x(n < 32 ? 31 - n : 76 - n); })));
}

TEST_P(Accesses, ASurplusWorkgroupOfAClusterMakesNoUncheckedRead) {
  const Numbers x = integers(f32, {5}, 12);
  KernelBuilder kernel("surplus");
  const Tile own = read(kernel.input("x", f32, {M}), {.at = {{M, origin(M)}}, .unchecked = true});
  write(kernel.output("y", f32, {M}), broadcast(own, {M}));
  Array y = poisoned(f32, {5});
  run(kernel.finish(), Schedule().tile({{M, 1}}).cluster(M, cluster_on(device(), 4)), {{"x", x}, {"y", y}});
  EXPECT_TRUE(same_bits(y, x.array()));
}

}  // namespace
}  // namespace swell::test
