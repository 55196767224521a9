#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel_commands.h"
#include "swell/compile.h"
#include "swell/safetensors.h"
#include "swell/tune.h"

namespace swell::cli {

/// The sizes and settings that a command was given.
struct Request {
  std::vector<DimValue> shape;
  std::vector<std::string> settings;
  std::string backend;

  /// The size given for `dim`, if any.
  std::optional<std::int64_t> size(std::string_view dim) const;
};

/// What `bench` measured.
struct Benchmark {
  struct Timing {
    std::string name;
    double microseconds = 0;
    /// What one call must read and write.
    std::int64_t bytes = 0;
  };

  /// The floating-point operations of one call.
  double operations = 0;
  /// Ours first, then any peer's.
  std::vector<Timing> timings;
  /// What the result was checked against, and why a peer is missing.
  std::vector<std::string> notes;
};

/// A library kernel, as the commands see it. A failed check is thrown as a fault.
struct LibraryKernel {
  std::string_view name, summary;
  std::vector<std::string> dims;
  /// Whether generated data needs a size for each. Otherwise those that are left out have usual ones.
  bool needs_every_size = true;
  std::function<std::vector<std::string>()> describe_settings;
  std::function<CompiledKernel(const std::string& target, const Request&)> compile;
  /// Gives the outputs for a file's tensors.
  std::function<SafetensorsWriter(const Device&, const Request&, const SafetensorsFile&, bool packed)> run;
  /// Says what it compared.
  std::function<std::string(const Device&, const Request&)> check;
  std::function<Benchmark(const Device&, const Request&)> bench;
  /// May be empty.
  std::function<std::vector<TuningTrial>(const Device&, const Request&, const TuneOptions&)> tune;
  /// Small problems that together take each path on a target; and a check that one gives what `cpu` does.
  std::function<std::vector<Request>(const std::string& target)> selftest_cases;
  std::function<void(const Device&, const Request&)> compare_with_cpu;
};

/// Every library kernel.
std::span<const LibraryKernel> library();

/// The kernel that the options name.
const LibraryKernel& find_kernel(const KernelOptions& options);

/// Reads --shape and --set. With `whole_shape`, every dimension needs a size.
Request read_request(const LibraryKernel& kernel, const KernelOptions& options, bool whole_shape = false);

/// What `compile` and `explain` start with.
CompiledKernel compile_from(const KernelOptions& options);

/// Opens the options' device, checks their back end, and says on standard error what "auto" chose.
Device open_device(const KernelOptions& options);

/// Writes to standard output, and throws if that fails.
void print(std::string_view text);

}  // namespace swell::cli
