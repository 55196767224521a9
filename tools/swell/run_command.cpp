#include "library.h"
#include "support/error.h"

namespace swell::cli {

void run_command(const KernelOptions& options) {
  const LibraryKernel& kernel = find_kernel(options);
  const bool has_files = !options.input.empty() && !options.output.empty();
  if (options.check && (!options.input.empty() || !options.output.empty() || options.packed)) {
    fail("--check generates its own data; give it --shape, and no --in, --out or --packed");
  }
  if (!options.check && !has_files) fail("run needs both --in and --out, or else --shape and --check");

  const Request request = read_request(kernel, options, options.check);
  const Device device = open_device(options);
  if (options.check) {
    print(fmt::format("ok: {} on {}: {}\n", kernel.name, device.name(), kernel.check(device, request)));
  } else {
    kernel.run(device, request, SafetensorsFile(options.input), options.packed).write(options.output);
  }
}

}  // namespace swell::cli
