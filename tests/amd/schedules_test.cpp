// Schedules for AMD's chips, run in the emulator against `cpu`.
#include <gmock/gmock.h>

#include <algorithm>

#include "common/devices.h"
#include "common/errors.h"
#include "common/kernels.h"
#include "common/matrices.h"
#include "common/numbers.h"
#include "gated.h"
#include "gemm_kernel.h"
#include "runtime/executor.h"
#include "swell/gemm.h"

namespace swell::test {
namespace {

using testing::HasSubstr;
class AmdSchedules : public DeviceTest {};
INSTANTIATE_TEST_SUITE_P(, AmdSchedules, testing::Values("sim:gfx950 llvm", "sim:gfx950 direct"),
                         device_label);

/// Signed e4m3 numbers from 1/2 to 7/2, whose sums are exact, and a scale of its own for each row.
PackedMatrix exact_fp8(std::int64_t rows, std::int64_t columns, std::uint64_t seed) {
  Array data(Scalar::e4m3, {rows, columns}), scales(f32, {rows});
  for (std::uint64_t& word : data.as<std::uint64_t>()) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t bits = seed ^ seed >> 29;
    word = (bits & 0x8E8E8E8E8E8E8E8E) + 0x3030303030303030 + (bits >> 1 & 0x0808080808080808);
  }
  for (std::int64_t row = 0; row < rows; ++row) scales.as<float>()[row] = static_cast<float>(row % 7 + 1) / 8;
  return {
      {.format = Format::e4m3, .scaling = Scaling::row}, rows, columns, {std::move(data), std::move(scales)}};
}

TensorView some_rows(const PackedMatrix& matrix, std::int64_t first, std::int64_t count) {
  TensorView view(matrix);
  view.shape[0] = count;
  for (ArrayView& part : view.parts) {
    part.data = static_cast<std::byte*>(part.data) + first * (part.shape.size() == 2 ? matrix.columns() : 4);
    part.shape[0] = count;
  }
  return view;
}

TEST_P(AmdSchedules, FourWaveIsExactOnTheFirstLastAndSomeOtherWorkgroupsOfLargeShapes) {
  const Device some = runtime::Access::device_of(runtime::make_emulator("gfx950", [](std::int64_t count) {
    return std::vector<std::int64_t>{0, count * 3 / 7, count * 5 / 8 + 1, count - 1};
  }));
  for (const auto& [m, n, k, tile] : {std::array<std::int64_t, 4>{512, 2112, 7168, 64},
                                      {5120, 5120, 8320, 256},
                                      {8192, 8192, 8192, 256},
                                      {9728, 8192, 8320, 256}}) {
    const PackedMatrix a = exact_fp8(m, k, 1), b = exact_fp8(n, k, 2);
    const GemmSettings settings = parse_gemm_settings(
        {"schedule=four_wave", "tile=" + std::to_string(tile) + "x" + std::to_string(tile) + "x128"});
    Array c(bf16, {m, n});
    std::ranges::fill(c.bytes(), std::byte{0xFF});
    Gemm(some, settings).run(a, pack_gemm_b(b, "gfx950"), c);
    int written = 0;
    for (std::int64_t row = 0; row < m; row += tile) {
      for (std::int64_t column = 0; column < n; column += tile) {
        std::uint16_t* const corner = &c.as<std::uint16_t>()[row * n + column];
        if (*corner == 0xFFFF) continue;
        const Array expected(bf16, {tile, tile});
        Gemm(Device::open("cpu")).run(some_rows(a, row, tile), some_rows(b, column, tile), expected);
        EXPECT_TRUE(Array(ArrayView{corner, bf16, {tile, tile}, {n, 1}}) == expected)
            << m << " rows, tile at " << row << ", " << column;
        ++written;
      }
    }
    EXPECT_EQ(written, 4);
  }
}

TEST_P(AmdSchedules, AreExactForLoopsOfAnyLength) {
  for (const std::vector<std::string>& choice : {std::vector<std::string>{"schedule=four_wave"},
                                                 {"schedule=simple"},
                                                 {"schedule=double_buffer", "waves=2x4"},
                                                 {"schedule=double_buffer", "instruction=32x32"},
                                                 {"schedule=ping_pong"},
                                                 {"schedule=asymmetric"},
                                                 {"stages=2"},
                                                 {"stages=4", "b_layout=row_major"}}) {
    GemmSettings settings = parse_gemm_settings(choice);
    settings.tile = {64, 64, 128};
    settings.dynamic = {K};
    settings.assume = {K % 64 == 0};
    const Gemm gemm(Device::open("sim:gfx950"), settings);
    for (std::int64_t k = 0; k <= 1152; k += k < 512 ? 64 : 128) {
      const PackedMatrix a = exact_fp8(72, k, 3), b = exact_fp8(104, k, 4);
      const Array c = poisoned(f32, {72, 104}), expected(f32, {72, 104});
      gemm.run(a, pack_gemm_b(b, "gfx950", settings), c);
      Gemm(Device::open("cpu")).run(a, b, expected);
      EXPECT_TRUE(c == expected) << choice.front() << ", K = " << k;
    }
  }
}

TEST_P(AmdSchedules, GiveTheSameBitsWithEitherOptimizationOff) {
  const PackedMatrix a = random_mxfp4(40, 544, 1, 125, 129), b = random_mxfp4(160, 544, 2, 125, 129);
  const Array expected(f32, {40, 160});
  Gemm(Device::open("cpu")).run(a, b, expected);
  for (const std::string choice : {"coalesce=on", "coalesce=off", "linearize=off"}) {
    const GemmSettings settings = parse_gemm_settings({choice, "tile=32x64x256"});
    const Array c = poisoned(f32, {40, 160});
    Gemm(Device::open("sim:gfx950"), settings).run(pack_gemm_a(a, "gfx950"), pack_gemm_b(b, "gfx950"), c);
    EXPECT_TRUE(c == expected) << choice;
  }
}

TEST_P(AmdSchedules, MaskWideReadsAtRaggedEdgesWithAndWithoutAssumptions) {
  for (const auto& [k, choice] : {std::pair(512, "assume=M%32,N%32,K%256"),
                                  {288, "assume=none"},
                                  {2880, "assume=none"},
                                  {768, "instruction=32x32"}}) {
    const GemmSettings settings = parse_gemm_settings({choice, "tile=128x128x256", "dynamic=M,N,K"});
    const PackedMatrix a = random_mxfp4(96, k, 1, 126, 128), b = random_mxfp4(160, k, 2, 126, 128);
    const Array c = poisoned(f32, {96, 160}), expected(f32, {96, 160});
    Gemm(Device::open("sim:gfx950"), settings).run(pack_gemm_a(a, "gfx950"), pack_gemm_b(b, "gfx950"), c);
    Gemm(Device::open("cpu")).run(a, b, expected);
    EXPECT_TRUE(c == expected) << choice << ", K = " << k;
  }
}

TEST_P(AmdSchedules, KeepVolatileAndNonTemporalFlags) {
  KernelBuilder builder("flags");
  const Tensor x = builder.input("x", f32, {M, K}), y = builder.output("y", f32, {M, K});
  iterate(K, [&] {
    write(y, read(x, {.is_volatile = true}) + read(x, {.non_temporal = true}), {.non_temporal = true});
  });
  const std::string assembly =
      compile(builder.finish(), Schedule().tile({{M, 4}, {K, 64}}), {"gfx950"}).text(Form::assembly);
  for (const char* pattern :
       {"global_load_dword [^\n]* sc0 sc1", "buffer_load_dword [^\n]* nt", "buffer_store_dword [^\n]* nt"}) {
    EXPECT_THAT(assembly, testing::ContainsRegex(pattern));
  }
}

TEST_P(AmdSchedules, RunTheGatedExampleUnchanged) {
  const PackedMatrix w1 = pack_gemm_b(random_mxfp4(72, 544, 1, 120, 123), "gfx950"),
                     w3 = pack_gemm_b(random_mxfp4(72, 544, 3, 124, 129), "gfx950");
  const Numbers x = integers(bf16, {37, 544}, 5, -2, 2), bias = integers(bf16, {72}, 6, -3, 3);
  const auto on = [&](const std::string& device) {
    Array y = poisoned(bf16, {37, 72});
    swell::run(Device::open(device), examples::gated_kernel(w1.packing()), examples::gated_schedule_gfx(),
               {{"x", x}, {"w1", w1}, {"w3", w3}, {"bias", bias}, {"y", y}});
    return y;
  };
  // The approximate sigmoid may move a result to the next bf16.
  for (const std::string device : {"sim:gfx950", "sim:gfx942"})
    EXPECT_TRUE(close_to(on(device), on("cpu"), 0x1p-7)) << device;
}

TEST_P(AmdSchedules, TakeTransposedOperandsThroughTransposingReads) {
  KernelBuilder builder("transposed");
  const Tensor a = builder.input("a", bf16, {K, M}), b = builder.input("b", bf16, {K, N});
  write(builder.output("c", f32, {M, N}),
        iterate(K, zeros(f32, {M, N}), [&](const Tile& sum) { return mma(read(a), read(b), sum); }));
  const Kernel kernel = builder.finish();
  const Numbers x = integers(bf16, {200, 72}, 1, -5, 5), y = integers(bf16, {200, 136}, 2, -5, 5);
  const Array expected = tabulate(f32, {72, 136}, [&](int m, int n) {
    return sum_over(0, 200, [&](int k) { return x(k, m) * y(k, n); });
  });
  for (const std::string chip : {"gfx950", "gfx942"}) {
    for (const int rows : {16, 32}) {
      const Schedule schedule = Schedule()
                                    .tile({{M, 64}, {N, 64}, {K, 64}})
                                    .waves({{M, 2}, {N, 2}, {K, chip == "gfx950" ? 2 : 1}})
                                    .stage({"a", "b"}, {.ahead = 1})
                                    .instruction(rows)
                                    .persistent();
      const CompiledKernel compiled = compile(kernel, schedule, {chip, {{M, 72}, {N, 136}, {K, 200}}});
      const Array c = poisoned(f32, {72, 136});
      compiled.run(Device::open("sim:" + chip), {{"a", x}, {"b", y}, {"c", c}});
      EXPECT_TRUE(c == expected) << chip << ", " << rows << " rows";
      EXPECT_EQ(compiled.text(Form::assembly).find("ds_read_b64_tr_b16") != std::string::npos,
                chip == "gfx950");
    }
  }
}

TEST_P(AmdSchedules, WaitForACopyThatMoreFollowThanTheCounterHolds) {
  const Array a = integers(bf16, {16, 640}, 1), b = integers(bf16, {128, 640}, 2),
              c = poisoned(f32, {16, 128});
  // One wave takes 36 instructions to copy a step.
  const Schedule schedule =
      Schedule().tile({{M, 16}, {N, 128}, {K, 128}}).waves({{M, 1}}).stage({"a", "b"}, {.ahead = 3});
  run(matmul(), schedule, {{"a", a}, {"b", b}, {"c", c}});
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
}

TEST_P(AmdSchedules, GiveAProductOfSixteenPassesAllItsWaitStates) {
  const Array a = integers(Scalar::e4m3, {8, 8}, 1), b = integers(Scalar::e4m3, {8, 8}, 2);
  const Array factor = vector_of(f32, {1}), c = poisoned(f32, {8, 8});
  const PackedMatrix weights =
      wrap({.format = Format::e4m3, .scaling = Scaling::tensor}, 8, 8, b.view(), factor.view());
  const Schedule schedule =
      Schedule().tile({{M, 32}, {N, 64}, {K, 256}}).waves({{M, 1}}).instruction(32).stage({"a", "b"});
  const std::string text = run(kernels::gemm_kernel({Format::e4m3}, weights.packing(), f32), schedule,
                               {{"a", a}, {"b", weights}, {"c", c}})
                               .text(Form::assembly);
  EXPECT_TRUE(same_bits(c, product_of(a, b)));
  // LLVM is one short only if exactly 19 lie between, which no kernel can be sure to bring about.
  if (backend() != "llvm") return;
  ASSERT_THAT(text, HasSubstr("32x32x64_f8f6f4"));
  EXPECT_THAT(text, testing::Not(testing::ContainsRegex("32x32x64_f8f6f4[^\n]*\n(\t[^s]|\ts_[^n]|[^\t])")));
}

TEST_P(AmdSchedules, ThatCarryMoreThanALaneHoldsAreRefusedWithoutAskingLlvm) {
  const Schedule schedule =
      Schedule().tile({{M, 64}, {N, 64}, {K, 256}}).waves({{M, 1}}).stage({"a", "b"}, {Memory::registers, 3});
  const CompileOptions options = {"gfx950", {{M, 64}, {N, 64}, {K, 4096}}};
  EXPECT_THAT(error_of([&] { compile(matmul(), schedule, options); }),
              HasSubstr(backend() == "llvm" ? "registers from step to step" : "are live at once"));
}

TEST_P(AmdSchedules, ThatCannotBeMadeRightAreRefused) {
  const auto refusal = [](const Schedule& schedule) {
    return error_of([&] { compile(matmul(), schedule, {"gfx950", {{M, 128}, {N, 128}, {K, 512}}}); });
  };
  const Schedule halves = Schedule()
                              .tile({{M, 64}, {N, 64}, {K, 64}})
                              .waves({{M, 2}, {N, 2}})
                              .divide(M, 2)
                              .stage({"a", "b"}, {.ahead = 1});
  EXPECT_THAT(refusal(Schedule(halves).stage({"a"}, {.ahead = 2, .slots = 2})),
              testing::ContainsRegex("^tests/amd/schedules_test.cpp:[0-9]+: the copy of a at .* would "
                                     "overwrite a slot before the read of a at "));
  EXPECT_THAT(refusal(Schedule(halves).phases({{Work::multiply({{M, 1}})}, {Work::read("a", {{M, 1}})}})),
              HasSubstr("in phase 2; move one"));
  EXPECT_THAT(refusal(Schedule(halves).stage({"a"}).phases(
                  {{Work::read("a", {{M, 0}})}, {Work::copy("a", {{M, 0}})}})),
              HasSubstr("would come before the copy of a at "));
  EXPECT_THAT(refusal(Schedule(halves).phases({{Work::multiply({{M, 2}})}})),
              HasSubstr("no piece 2 along M"));
  EXPECT_THAT(refusal(Schedule(halves).stage({"a"}, {.by = Role::producer})), HasSubstr("no producer waves"));
  EXPECT_THAT(refusal(Schedule(halves).stagger()), HasSubstr("a step needs phases"));
  EXPECT_THAT(refusal(Schedule(halves).persistent().teams(2)), HasSubstr("no teams; stagger"));
  EXPECT_THAT(refusal(Schedule(halves).cut(K, 2).phases({{Work::copy("a", {{K, 1}})}})),
              HasSubstr("a is only cut along K"));
  EXPECT_THAT(refusal(Schedule(halves).instruction(64)),
              HasSubstr("no matrix instruction of 64 rows; ask for 16"));
}

}  // namespace
}  // namespace swell::test
