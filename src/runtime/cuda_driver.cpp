#include "runtime/cuda_driver.h"

#include <dlfcn.h>

#include "backend/ptx/print.h"
#include "support/error.h"

namespace swell::cuda {
namespace {

constexpr std::string_view kWayOut = "or use the device cpu or sim:sm_90a";

template <class Function>
void find(const SymbolLookup& lookup, Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(lookup(name));
  if (function == nullptr)
    fail("the NVIDIA driver has no function {}; reinstall the driver, {}", name, kWayOut);
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// Comes before the other lookups, since an old driver lacks some of them.
void check_version(const SymbolLookup& lookup) {
  Status (*get_version)(int*) = nullptr;
  find(lookup, get_version, "cuDriverGetVersion");
  int version = 0;
  if (const Status status = get_version(&version); status != 0) {
    fail(
        "libcuda is not a working NVIDIA driver (status {}; the toolkit's stub gives 34); install the "
        "driver, {}",
        status, kWayOut);
  }
  if (version < backend::ptx::kMinimumDriverVersion) {
    fail(
        "the NVIDIA driver is too old: it supports CUDA {}, and Swell needs {} or later; update the driver, "
        "{}",
        version_text(version), version_text(backend::ptx::kMinimumDriverVersion), kWayOut);
  }
}

}  // namespace

std::string Driver::describe(Status status) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (error_name(status, &name) != 0 || error_string(status, &meaning) != 0) {
    return fmt::format("CUDA error {}", status);
  }
  return fmt::format("{} ({})", name, meaning);
}

void Driver::check(Status status, std::string_view action) const {
  if (status == kOutOfMemory)
    fail("could not {}: the GPU is out of memory; free some of it, and try again", action);
  if (status != 0) fault_at({}, "could not {}: {}", action, describe(status));
}

SymbolLookup open_driver_library(const std::string& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    fail("found no NVIDIA driver ({}); install it, {}", std::string(dlerror()), kWayOut);
  return [library](const char* name) { return dlsym(library, name); };
}

Driver load_driver(const SymbolLookup& lookup) {
  check_version(lookup);
  Driver driver{};
  find(lookup, driver.init, "cuInit");
  find(lookup, driver.error_name, "cuGetErrorName");
  find(lookup, driver.error_string, "cuGetErrorString");
  find(lookup, driver.get_device, "cuDeviceGet");
  find(lookup, driver.device_name, "cuDeviceGetName");
  find(lookup, driver.device_attribute, "cuDeviceGetAttribute");
  find(lookup, driver.retain_primary_context, "cuDevicePrimaryCtxRetain");
  find(lookup, driver.push_context, "cuCtxPushCurrent_v2");
  find(lookup, driver.pop_context, "cuCtxPopCurrent_v2");
  find(lookup, driver.synchronize, "cuCtxSynchronize");
  find(lookup, driver.allocate, "cuMemAlloc_v2");
  find(lookup, driver.free, "cuMemFree_v2");
  find(lookup, driver.copy_to_device, "cuMemcpyHtoD_v2");
  find(lookup, driver.copy_to_host, "cuMemcpyDtoH_v2");
  find(lookup, driver.pointer_attributes, "cuPointerGetAttributes");
  find(lookup, driver.load_module, "cuModuleLoadDataEx");
  find(lookup, driver.unload_module, "cuModuleUnload");
  find(lookup, driver.get_function, "cuModuleGetFunction");
  find(lookup, driver.function_attribute, "cuFuncGetAttribute");
  find(lookup, driver.set_function_attribute, "cuFuncSetAttribute");
  find(lookup, driver.max_active_blocks, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  find(lookup, driver.max_active_clusters, "cuOccupancyMaxActiveClusters");
  find(lookup, driver.encode_tensor_map, "cuTensorMapEncodeTiled");
  find(lookup, driver.launch, "cuLaunchKernel");
  find(lookup, driver.launch_with, "cuLaunchKernelEx");
  find(lookup, driver.create_stream, "cuStreamCreate");
  find(lookup, driver.destroy_stream, "cuStreamDestroy_v2");
  find(lookup, driver.begin_capture, "cuStreamBeginCapture_v2");
  find(lookup, driver.end_capture, "cuStreamEndCapture");
  find(lookup, driver.instantiate_graph, "cuGraphInstantiateWithFlags");
  find(lookup, driver.launch_graph, "cuGraphLaunch");
  find(lookup, driver.destroy_graph, "cuGraphDestroy");
  find(lookup, driver.destroy_executable, "cuGraphExecDestroy");
  find(lookup, driver.create_event, "cuEventCreate");
  find(lookup, driver.destroy_event, "cuEventDestroy_v2");
  find(lookup, driver.record_event, "cuEventRecord");
  find(lookup, driver.elapsed_milliseconds, "cuEventElapsedTime");
  driver.streams = runtime::StreamApi::load([&](const char* name, const char* /*hip*/) {
    void* function = nullptr;
    find(lookup, function, name);
    return function;
  });
  if (const Status status = driver.init(0); status != 0) {
    fail("the NVIDIA driver did not start: {}; check that nvidia-smi lists a GPU, {}",
         driver.describe(status), kWayOut);
  }
  return driver;
}

}  // namespace swell::cuda
