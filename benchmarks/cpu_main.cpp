// Times the device `cpu` beside a plain Eigen f32 product, in alternation.
// Speeds are for each core: they count the processor time of all threads, so other load matters little.

// The yardstick must be optimized as fully as the executor is.
#ifndef __clang__
#pragma GCC optimize("O3", "inline")
#endif

#include <fmt/core.h>

#include <Eigen/Core>
#include <algorithm>
#include <ctime>
#include <functional>
#include <limits>

#include "gemm_kernel.h"
#include "swell/swell.h"

namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kSize = 1024, kTile = 256, kRepeats = 7;

double processor_seconds(const std::function<void()>& work) {
  const std::clock_t start = std::clock();
  work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

double gigaflops(double seconds) { return 2e-9 * kSize * kSize * kSize / seconds; }

Eigen::Map<Matrix> as_matrix(swell::Array& array) { return {array.as<float>().data(), kSize, kSize}; }

swell::PackedMatrix random_matrix(swell::Format format) {
  swell::Array numbers(swell::f32, {kSize, kSize});
  as_matrix(numbers).setRandom();
  return swell::quantize(numbers.view(), format);
}

/// Prints one row, and says whether the two products agree.
bool compare(std::string_view name, swell::Format a_format, swell::Format b_format) {
  const swell::PackedMatrix a = random_matrix(a_format), b = random_matrix(b_format);
  swell::Array a_numbers = swell::dequantize(a), b_numbers = swell::dequantize(b),
               c(swell::f32, {kSize, kSize});
  Matrix expected(kSize, kSize);

  const swell::Dim M("M"), N("N"), K("K");
  const swell::Device cpu = swell::Device::open("cpu");
  const swell::CompiledKernel gemm =
      swell::compile(swell::kernels::gemm_kernel(a.packing(), b.packing(), swell::f32),
                     swell::Schedule().tile({{M, kTile}, {N, kTile}, {K, kTile}}), {.target = cpu.target()});
  const auto run_swell = [&] { gemm.launch(cpu, {{"a", a}, {"b", b}, {"c", c}}); };
  const auto run_eigen = [&] {
    expected.noalias() = as_matrix(a_numbers) * as_matrix(b_numbers).transpose();
  };

  double swell_seconds = std::numeric_limits<double>::max(), eigen_seconds = swell_seconds;
  for (int i = 0; i < kRepeats; ++i) {
    swell_seconds = std::min(swell_seconds, processor_seconds(run_swell));
    eigen_seconds = std::min(eigen_seconds, processor_seconds(run_eigen));
  }
  const bool agree = as_matrix(c).isApprox(expected, 1e-5F);
  fmt::print("{:<16}{:>8.1f}{:>8.1f}{:>8.2f}{}\n", name, gigaflops(swell_seconds), gigaflops(eigen_seconds),
             eigen_seconds / swell_seconds, agree ? "" : "  wrong result");
  return agree;
}

}  // namespace

int main() {
  using swell::Format;
  fmt::print("GFLOP/s for each core at {0} x {0} x {0}, best of {1}\n", kSize, kRepeats);
  fmt::print("{:<16}{:>8}{:>8}{:>8}\n", "a x b", "cpu", "Eigen", "ratio");
  bool right = compare("f32 x f32", Format::f32, Format::f32);
  right = compare("bf16 x bf16", Format::bf16, Format::bf16) && right;
  right = compare("bf16 x mxfp4", Format::bf16, Format::mxfp4) && right;
  return right ? 0 : 1;
}
