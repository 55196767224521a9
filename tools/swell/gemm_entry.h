#pragma once

#include "library.h"
#include "swell/gemm.h"

// gemm on the command line.

namespace swell::cli {

/// Its row of the library.
LibraryKernel gemm_entry();

/// The request's settings. A command makes one call, so every size is compiled in unless `dynamic` names it.
GemmSettings gemm_settings(const Request& request);

/// A product whose data a command generates.
struct GeneratedGemm {
  std::int64_t m, n, k;
  /// Row-major.
  Packing a, b;
  Scalar c;
  GemmSettings settings;
};

/// Reads a request that has every size. It compiles once, so that bad settings are refused before any data is
/// made.
GeneratedGemm generated_gemm(const Device& device, const Request& request);

/// How many products the device may add up in a sum of 14 bits; 0 if all its sums are f32 sums.
std::int64_t short_sum_length(const Device& device, const GeneratedGemm& gemm);

/// LibraryKernel's `run`, `check` and `bench`, in gemm_files.cpp, gemm_check.cpp and gemm_bench.cpp.
SafetensorsWriter run_gemm_file(const Device& device, const Request& request, const SafetensorsFile& file,
                                bool packed);
std::string check_gemm(const Device& device, const Request& request);
Benchmark bench_gemm(const Device& device, const Request& request);

/// Its `tune`, in gemm_bench.cpp.
std::vector<TuningTrial> tune_generated_gemm(const Device& device, const Request& request,
                                             const TuneOptions& options);

/// Its `compare_with_cpu`, in gemm_check.cpp.
void compare_gemm_with_cpu(const Device& device, const Request& request);

}  // namespace swell::cli
