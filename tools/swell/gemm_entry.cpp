#include "gemm_entry.h"

#include "formats/parts.h"
#include "gemm_operands.h"
#include "random_data.h"
#include "support/error.h"
#include "support/text.h"

namespace swell::cli {
namespace {

/// For each element of a, b and c, the bytes of all the forms in which a command holds it at once.
constexpr double kHostBytesPerElement = 10;

CompiledKernel compile_request(const std::string& target, const Request& request) {
  return compile_gemm(target, gemm_settings(request), request.shape);
}

std::vector<Request> selftest_cases(const std::string& target) {
  std::vector<std::string> settings = {"b=bf16", "a=f16 b=f16 c=f16", "b=mxfp4", "a=mxfp4 b=mxfp4",
                                       "a=mxfp4 b=mxfp4 b_layout=row_major scale_layout=row_major"};
  if (target != "sm_90a") {
    const std::string fp8 = target == "gfx942" ? "e4m3fnuz" : "e4m3";
    settings.insert(settings.end(), {fmt::format("a={0} b={0} scales=row", fp8),
                                     fmt::format("a={0} b={0} scales=block128 b_layout=k_major", fp8),
                                     "b=e5m2 scales=tensor", "a=mxfp8 b=mxfp8"});
  }
  std::vector<Request> cases;
  for (const std::string& each : settings) {
    // Whole tiles with sizes compiled in, then ragged ones with sizes given at run time.
    cases.push_back({{{Dim("M"), 256}, {Dim("N"), 256}, {Dim("K"), 1024}}, split(each, ' ')});
    cases.push_back(
        {{{Dim("M"), 33}, {Dim("N"), 200}, {Dim("K"), 608}}, split(each + " dynamic=M,N,K", ' ')});
  }
  return cases;
}

}  // namespace

LibraryKernel gemm_entry() {
  return {.name = "gemm",
          .summary = "c[M,N] = a[M,K] * b[N,K]^T, summed in f32",
          .dims = {"M", "N", "K"},
          .describe_settings = describe_gemm_settings,
          .compile = compile_request,
          .run = run_gemm_file,
          .check = check_gemm,
          .bench = bench_gemm,
          .tune = tune_generated_gemm,
          .selftest_cases = selftest_cases,
          .compare_with_cpu = compare_gemm_with_cpu};
}

GemmSettings gemm_settings(const Request& request) {
  GemmSettings settings = parse_gemm_settings(request.settings);
  if (!settings.dynamic) settings.dynamic.emplace();
  settings.backend = request.backend;
  return settings;
}

GeneratedGemm generated_gemm(const Device& device, const Request& request) {
  const GemmSettings settings = gemm_settings(request);
  const auto size = [&](std::string_view dim) { return request.size(dim).value_or(0); };
  const auto area = [&](std::string_view rows, std::string_view columns) {
    return static_cast<double>(size(rows) * size(columns));
  };
  require_host_memory(kHostBytesPerElement * (area("M", "K") + area("N", "K") + area("M", "N")));
  compile_gemm(device.target(), settings, request.shape);
  return {.m = size("M"),
          .n = size("N"),
          .k = size("K"),
          .a = row_major_of(kernels::packing_for(kernels::a_settings(settings), device.target())),
          .b = row_major_of(kernels::packing_for(kernels::b_settings(settings), device.target())),
          .c = settings.c.value_or(bf16),
          .settings = settings};
}

}  // namespace swell::cli
