#include <nlohmann/json.hpp>

#include "library.h"
#include "support/error.h"

namespace swell::cli {
namespace {

using Json = nlohmann::ordered_json;

/// An amount in each microsecond, as trillions in each second.
double tera_rate(double amount, const Benchmark::Timing& timing) {
  return amount / timing.microseconds / 1e6;
}

/// How many times as fast as a peer we are.
double speedup(const Benchmark& benchmark, const Benchmark::Timing& peer) {
  return peer.microseconds / benchmark.timings.front().microseconds;
}

Json json_of(const Benchmark& benchmark, const Benchmark::Timing& timing) {
  return {{"microseconds", timing.microseconds},
          {"tflops", tera_rate(benchmark.operations, timing)},
          {"terabytes_per_second", tera_rate(static_cast<double>(timing.bytes), timing)}};
}

std::string json_text(const KernelOptions& options, const Request& request, const Device& device,
                      const Benchmark& benchmark) {
  Json json = {{"kernel", options.kernel}, {"device", device.description()}, {"settings", request.settings}};
  for (const auto& [dim, size] : request.shape) json["shape"][dim.name()] = size;
  json.update(json_of(benchmark, benchmark.timings.front()));
  json["peers"] = Json::array();
  for (const Benchmark::Timing& timing : std::span(benchmark.timings).subspan(1)) {
    Json peer = {{"name", timing.name}, {"speedup", speedup(benchmark, timing)}};
    peer.update(json_of(benchmark, timing));
    json["peers"].push_back(peer);
  }
  json["notes"] = benchmark.notes;
  return json.dump(2) + "\n";
}

std::string table_text(const KernelOptions& options, const Device& device, const Benchmark& benchmark) {
  std::string text = fmt::format("{} {} on {}\n", options.kernel, options.shape, device.description());
  for (const Benchmark::Timing& timing : benchmark.timings) {
    text += fmt::format("{:<12}{:>12.1f} us{:>10.4g} TFLOP/s{:>10.3g} TB/s", timing.name, timing.microseconds,
                        tera_rate(benchmark.operations, timing),
                        tera_rate(static_cast<double>(timing.bytes), timing));
    const bool is_ours = &timing == &benchmark.timings.front();
    text += is_ours ? "\n" : fmt::format("   swell is {:.2f} times as fast\n", speedup(benchmark, timing));
  }
  for (const std::string& note : benchmark.notes) text += note + "\n";
  return text;
}

}  // namespace

void bench_command(const KernelOptions& options) {
  const LibraryKernel& kernel = find_kernel(options);
  const Request request = read_request(kernel, options, true);
  for (const auto& [dim, size] : request.shape) {
    if (size == 0) fail("{} is 0, which leaves nothing to time; give positive sizes", dim.name());
  }
  if (options.device.starts_with("sim:")) {
    fail(
        "the simulator {} does not model time; bench on a GPU or cpu, or count instructions with `swell "
        "explain`",
        options.device);
  }
  const Device device = open_device(options);
  const Benchmark benchmark = kernel.bench(device, request);
  print(options.json ? json_text(options, request, device, benchmark)
                     : table_text(options, device, benchmark));
}

}  // namespace swell::cli
