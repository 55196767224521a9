// `swell bench gemm`.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "cublas.h"
#include "formats/half.h"
#include "formats/views.h"
#include "gemm_entry.h"
#include "random_data.h"
#include "runtime/timer.h"
#include "support/error.h"
#include "support/threads.h"
#include "swell/quantize.h"

namespace swell::cli {
namespace {

using runtime::Contender;

constexpr std::int64_t kSampledRows = 8;

/// An operand as Swell takes it, and the same numbers in 16 bits.
struct Input {
  PackedMatrix packed;
  Array plain;
};

Scalar wide_type(const GeneratedGemm& problem) {
  return problem.a.format == Format::f16 || problem.b.format == Format::f16 ? f16 : bf16;
}

/// `type` is the 16-bit type that holds the numbers.
Input random_input(const Packing& packing, Scalar type, const Shape& shape, std::uint64_t seed) {
  Array numbers = random_normal(type, shape, seed);
  if (storage_type(packing.format) == type)
    return {wrap(packing, shape[0], shape[1], numbers.view()), std::move(numbers)};
  PackedMatrix packed = quantize(numbers.view(), packing.format, packing.scaling);
  if (packing.scaling != Scaling::none) {
    // Under powers of two the numbers stay exact in 16 bits.
    Array scales = packed.part("_scale");
    for (float& scale : scales.as<float>()) scale = std::ldexp(1.0F, std::ilogb(scale));
    packed = wrap(packing, shape[0], shape[1], packed.part("").view(), scales.view());
  }
  numbers = dequantize(packed, type);
  return {std::move(packed), std::move(numbers)};
}

/// Of a matrix of bf16, f16 or f32. Array::to_doubles would take seconds for large weights.
std::vector<double> row_of(const Array& matrix, std::int64_t row) {
  const std::int64_t columns = matrix.shape()[1];
  std::vector<double> numbers(columns);
  if (matrix.type() == f32) {
    std::ranges::copy(matrix.as<float>().subspan(row * columns, columns), numbers.begin());
  } else {
    std::ranges::transform(matrix.as<std::uint16_t>().subspan(row * columns, columns), numbers.begin(),
                           matrix.type() == bf16 ? bf16_to_f32 : f16_to_f32);
  }
  return numbers;
}

/// Faults unless each of the row's elements is within one step of bf16, plus `slack`, of what `peer` has.
void compare_row(const Array& c, std::int64_t row, const std::vector<double>& want, double slack,
                 std::string_view peer) {
  const std::vector<double> got = row_of(c, row);
  for (std::size_t column = 0; column < got.size(); ++column) {
    if (std::abs(got[column] - want[column]) <= 0x1p-7 * std::abs(want[column]) + slack) continue;
    fault_at({}, "check failed, so nothing was timed: c[{}, {}] is {}, and {} gives {}", row, column,
             got[column], peer, want[column]);
  }
}

/// Gives the number of rows that it checked.
std::size_t check_sampled_rows(const Array& a, const Array& b, const Array& c, double extra_slack) {
  std::set<std::int64_t> chosen;
  for (std::int64_t i = 0; i < kSampledRows; ++i) chosen.insert(i * (a.shape()[0] - 1) / (kSampledRows - 1));
  std::vector<std::vector<double>> rows;
  rows.reserve(chosen.size());
  for (const std::int64_t row : chosen) rows.push_back(row_of(a, row));
  std::vector<std::vector<double>> want(rows.size(), std::vector<double>(b.shape()[0]));
  parallel_for(b.shape()[0], [&](std::int64_t column) {
    const std::vector<double> weights = row_of(b, column);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      want[i][column] = std::inner_product(weights.begin(), weights.end(), rows[i].begin(), 0.0);
    }
  });
  // Each of K additions may lose a step of f32 from a sum of about sqrt(K).
  const auto k = static_cast<double>(a.shape()[1]);
  auto wanted = want.begin();
  for (const std::int64_t row : chosen)
    compare_row(c, row, *wanted++, (k + 16) * 0x1p-24 * std::sqrt(k) + extra_slack, "float64");
  return chosen.size();
}

void check_against_cublas(const Array& c, const Array& theirs, std::int64_t k, double extra_slack) {
  // cuBLAS may round partial sums, of about sqrt(K), to 16 bits.
  const double slack = 0x1p-5 * std::sqrt(static_cast<double>(k)) + extra_slack;
  parallel_for(c.shape()[0],
               [&](std::int64_t row) { compare_row(c, row, row_of(theirs, row), slack, "cuBLAS"); });
}

/// What sums of 14 bits may lose. Each 32 products cut off a step of the sum, which is about the square root
/// of its length: always toward zero, so that the losses within one sum add up.
double short_sum_slack(const Device& device, const GeneratedGemm& problem) {
  const auto length = static_cast<double>(std::min(short_sum_length(device, problem), problem.k));
  return length == 0 ? 0 : 0x1p-11 * (length / 32 + 4) * std::sqrt(static_cast<double>(problem.k));
}

std::int64_t byte_count(const TensorView& tensor) {
  std::int64_t bytes = 0;
  for (const ArrayView& part : tensor.parts) bytes += dense_byte_size(part.type, part.shape);
  return bytes;
}

/// An implementation that is ready to time.
struct Entrant {
  Contender calls;
  std::int64_t bytes = 0;
  /// Of its first call.
  Array result;
};

Entrant enter(const Device& device, const GemmCall& multiply, const TensorView& a, const TensorView& b,
              Scalar type) {
  const DeviceTensor c = device.upload(poisoned(type, {a.shape[0], b.shape[0]}));
  const std::int64_t input_bytes = byte_count(a) + byte_count(b);
  Entrant entrant{.calls = Contender(runtime::input_set_count(device, input_bytes)),
                  .bytes = input_bytes + byte_count(c)};
  for (auto& call : entrant.calls) {
    call = [multiply, a = device.upload(a), b = device.upload(b), c](Stream stream) {
      multiply(a, b, c, stream);
    };
  }
  entrant.calls.front()({});
  entrant.result = c.download();
  return entrant;
}

}  // namespace

std::vector<TuningTrial> tune_generated_gemm(const Device& device, const Request& request,
                                             const TuneOptions& options) {
  const GeneratedGemm problem = generated_gemm(device, request);
  GemmSettings settings = problem.settings;
  // As a Gemm compiles it, so that the winner fits every batch that it is kept for.
  if (!settings.dynamic || settings.dynamic->empty()) settings.dynamic = {Dim("M")};
  return tune_gemm(device, settings,
                   pack_gemm_a(random_input(problem.a, wide_type(problem), {problem.m, problem.k}, 1).packed,
                               device.target(), settings),
                   pack_gemm_b(random_input(problem.b, wide_type(problem), {problem.n, problem.k}, 2).packed,
                               device.target(), settings),
                   options);
}

Benchmark bench_gemm(const Device& device, const Request& request) {
  const GeneratedGemm problem = generated_gemm(device, request);
  const Scalar type = wide_type(problem);
  const Input a = random_input(problem.a, type, {problem.m, problem.k}, 1);
  const Input b = random_input(problem.b, type, {problem.n, problem.k}, 2);
  const Gemm gemm(device, problem.settings);
  const Entrant ours = enter(
      device,
      [&](const auto& x, const auto& y, const auto& c, Stream stream) { gemm.launch(x, y, c, stream); },
      pack_gemm_a(a.packed, device.target(), problem.settings),
      pack_gemm_b(b.packed, device.target(), problem.settings), problem.c);

  const double slack = short_sum_slack(device, problem);
  Benchmark benchmark{
      .operations = 2.0 * static_cast<double>(problem.m * problem.n) * static_cast<double>(problem.k),
      .timings = {{.name = "swell", .bytes = ours.bytes}}};
  benchmark.notes.push_back(fmt::format("checked {} of {} rows against float64",
                                        check_sampled_rows(a.plain, b.plain, ours.result, slack), problem.m));
  std::vector<Contender> contenders = {ours.calls};
  const bool on_gpu = device.name() == "cuda";
  if (on_gpu && is_fp8(problem.b.format) && slack != 0) {
    const bool fast = problem.settings.accumulate == Accumulate::fast;
    if (const GemmCall cublas = load_cublas_fp8(device, a.packed, b.packed, problem.c, fast)) {
      const Array a_scales = cublas_scales(a.packed), b_scales = cublas_scales(b.packed);
      const Entrant theirs =
          enter(device, cublas, {a.plain.shape(), {a.packed.part("").view(), a_scales.view()}},
                {b.plain.shape(), {b.packed.part("").view(), b_scales.view()}}, problem.c);
      check_against_cublas(ours.result, theirs.result, problem.k, 2 * slack);
      contenders.push_back(theirs.calls);
      benchmark.timings.push_back({.name = "cuBLAS FP8", .bytes = theirs.bytes});
    } else {
      benchmark.notes.emplace_back(
          "found no cuBLASLt with an 8-bit product for these sizes, formats and scales");
    }
  }
  if (const GemmCall cublas = on_gpu ? load_cublas(device) : GemmCall()) {
    const Entrant theirs = enter(device, cublas, a.plain, b.plain, problem.c == f32 ? f32 : a.plain.type());
    check_against_cublas(ours.result, theirs.result, problem.k, slack);
    contenders.push_back(theirs.calls);
    benchmark.timings.push_back(
        {.name = fmt::format("cuBLAS {}", to_string(a.plain.type())), .bytes = theirs.bytes});
    benchmark.notes.emplace_back("checked every element against cuBLAS");
  } else if (on_gpu) {
    benchmark.notes.emplace_back(
        "cuBLAS was not timed: found no libcublas.so.13 or .12; set LD_LIBRARY_PATH or CUDA_HOME");
  }
  if (device.name() == "hip")
    benchmark.notes.emplace_back("timed by the host's clock, with the launch included and the caches warm");
  const std::vector<double> times = runtime::time_microseconds(device, contenders);
  for (std::size_t i = 0; i < times.size(); ++i) benchmark.timings[i].microseconds = times[i];
  return benchmark;
}

}  // namespace swell::cli
