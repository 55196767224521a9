#include "runtime/cuda_module.h"

#include <algorithm>
#include <bit>

#include "backend/ptx/print.h"
#include "runtime/ptxas.h"
#include "support/error.h"

namespace swell::cuda {
namespace {

constexpr std::size_t kLogBytes = 16384;

Module compile_ptx(const Context& context, const std::string& name, const std::string& ptx) {
  const Driver& driver = context.driver;
  std::array<char, kLogBytes + 1> info{};
  std::array<char, kLogBytes + 1> errors{};
  std::array options = {JitOption::info_log,        JitOption::info_log_bytes, JitOption::error_log,
                        JitOption::error_log_bytes, JitOption::verbose,        JitOption::line_info};
  // The driver takes a number in the place of a pointer.
  std::array<void*, options.size()> values = {info.data(),
                                              std::bit_cast<void*>(kLogBytes),
                                              errors.data(),
                                              std::bit_cast<void*>(kLogBytes),
                                              std::bit_cast<void*>(std::size_t{1}),
                                              std::bit_cast<void*>(std::size_t{1})};
  const unsigned count = options.size() - (backend::ptx::has_lines(ptx) ? 0 : 1);
  Handle handle = nullptr;
  const Status status = driver.load_module(&handle, ptx.c_str(), count, options.data(), values.data());
  if (status == kOutOfMemory) driver.check(status, fmt::format("load the kernel '{}'", name));
  if (status != 0) {
    runtime::check_found_registers(errors.data());
    fault_at({}, "the NVIDIA driver could not load the kernel '{}': {}\n{}", name, driver.describe(status),
             std::string_view(errors.data()));
  }
  return {.handle = own(context, handle, driver.unload_module), .log = info.data()};
}

std::int64_t resident_workgroups(const Context& context, Handle function, const ir::Grid& grid) {
  const Driver& driver = context.driver;
  const int wanted = context.processors * grid.persistent;
  int count = 0;
  if (grid.cluster == 1) {
    driver.check(driver.max_active_blocks(&count, function, grid.threads(), grid.shared_bytes),
                 "find how many workgroups run at once");
    return std::min(wanted, count * context.processors);
  }
  LaunchAttribute cluster{LaunchAttribute::Id::cluster_size, {static_cast<unsigned>(grid.cluster), 1, 1}};
  const LaunchConfig config{.grid = {static_cast<unsigned>(context.processors * grid.cluster), 1, 1},
                            .block = {static_cast<unsigned>(grid.threads()), 1, 1},
                            .shared_bytes = static_cast<unsigned>(grid.shared_bytes),
                            .stream = nullptr,
                            .attributes = &cluster,
                            .attribute_count = 1};
  driver.check(driver.max_active_clusters(&count, function, &config), "find how many clusters run at once");
  return std::int64_t{std::min(wanted / grid.cluster, count)} * grid.cluster;
}

}  // namespace

Module load_module(const Context& context, const ir::Function& function, const std::string& ptx) {
  const ContextScope scope(context);
  const Driver& driver = context.driver;
  const ir::Grid& grid = function.grid;
  Module loaded = compile_ptx(context, function.name, ptx);
  driver.check(
      driver.get_function(&loaded.function, loaded.handle.get(), backend::ptx::entry_name(function).c_str()),
      "find the kernel in its module");
  driver.check(driver.set_function_attribute(loaded.function, FunctionAttribute::max_dynamic_shared_bytes,
                                             static_cast<int>(grid.shared_bytes)),
               fmt::format("give the kernel {} bytes of shared memory", grid.shared_bytes));
  driver.check(driver.function_attribute(&loaded.registers, FunctionAttribute::registers, loaded.function),
               "count the kernel's registers");
  driver.check(
      driver.function_attribute(&loaded.local_bytes, FunctionAttribute::local_bytes, loaded.function),
      "measure the kernel's local memory");
  if (grid.persistent == 0) return loaded;

  loaded.resident_workgroups = resident_workgroups(context, loaded.function, grid);
  if (loaded.resident_workgroups == 0) {
    fail(
        "the kernel '{}' does not fit on {}: it has {} threads of {} registers and {} bytes of shared "
        "memory, "
        "in clusters of {}; use a smaller tile or cluster",
        function.name, context.gpu_name, grid.threads(), loaded.registers, grid.shared_bytes, grid.cluster);
  }
  return loaded;
}

}  // namespace swell::cuda
