#include "library.h"
#include "support/error.h"

namespace swell::cli {
namespace {

/// As `swell run` takes it, so that a failure can be repeated alone.
std::string arguments_of(const Request& request) {
  std::string text = "--shape ";
  for (const auto& [dim, size] : request.shape)
    text += fmt::format("{}{}={}", text.back() == ' ' ? "" : ",", dim.name(), size);
  for (const std::string& setting : request.settings) text += " --set " + setting;
  return text;
}

}  // namespace

void selftest_command(const KernelOptions& options) {
  const Device device = open_device(options);
  print(fmt::format("selftest of {} against cpu\n", device.description()));
  int passed = 0;
  int failed = 0;
  for (const LibraryKernel& kernel :
       options.kernel.empty() ? library() : std::span(&find_kernel(options), 1)) {
    for (const Request& request : kernel.selftest_cases(device.target())) {
      const std::string name = fmt::format("{} {}", kernel.name, arguments_of(request));
      try {
        kernel.compare_with_cpu(device, request);
        print(fmt::format("ok      {}\n", name));
        ++passed;
      } catch (const Error& error) {
        print(fmt::format("FAILED  {}\n        {}\n", name, error.what()));
        ++failed;
      }
    }
  }
  if (failed > 0) {
    fault_at({}, "{} of {} cases failed on {}; repeat one with `swell run --device {} --check` and its line",
             failed, passed + failed, device.description(), device.name());
  }
  print(
      fmt::format("all {} cases equal cpu: gemm bit for bit, the others within their tolerances\n", passed));
}

}  // namespace swell::cli
