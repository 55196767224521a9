#include "runtime/hip_library.h"

#include <dlfcn.h>

#include <cstdlib>

#include "support/error.h"

namespace swell::hip {
namespace {

constexpr std::string_view kWayOut = "or use the device cpu, sim:gfx950 or sim:gfx942";

/// HIP_VERSION is major * 10^7 + minor * 10^5 + patch. ROCm 6 is the first for gfx942.
constexpr int kMajorUnit = 10'000'000, kMinorUnit = 100'000, kOldestMajor = 6;

void* open_first(const std::vector<std::string>& files) {
  std::string reason;
  for (const std::string& file : files) {
    if (void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
    // A file that is there but does not load says more than one that is not.
    const std::string error = dlerror();
    if (reason.empty() || !error.starts_with(file + ": cannot open")) reason = error;
  }
  fail("found no HIP runtime ({}); install ROCm {} or later, set ROCM_PATH, {}", reason, kOldestMajor,
       kWayOut);
}

template <class Function>
void find(void* handle, Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(dlsym(handle, name));
  if (function == nullptr) fail("the HIP runtime has no function {}; reinstall ROCm, {}", name, kWayOut);
}

/// Comes before the other lookups, since an old library lacks some of them.
void check_version(void* handle) {
  Status (*get_version)(int*) = nullptr;
  find(handle, get_version, "hipRuntimeGetVersion");
  // With no GPU this may fail too, and hipInit then says why.
  if (int version = 0; get_version(&version) == 0 && version / kMajorUnit < kOldestMajor) {
    fail("the HIP runtime is too old: it is {}.{}, and Swell needs {}.0 or later; update ROCm, {}",
         version / kMajorUnit, version % kMajorUnit / kMinorUnit, kOldestMajor, kWayOut);
  }
}

Library load_library(void* handle) {
  check_version(handle);
  Library library{};
  find(handle, library.init, "hipInit");
  find(handle, library.error_name, "hipGetErrorName");
  find(handle, library.error_string, "hipGetErrorString");
  find(handle, library.take_last_error, "hipGetLastError");
  find(handle, library.get_device, "hipGetDevice");
  find(handle, library.set_device, "hipSetDevice");
  find(handle, library.device_properties, "hipGetDevicePropertiesR0600");
  find(handle, library.device_attribute, "hipDeviceGetAttribute");
  find(handle, library.synchronize, "hipDeviceSynchronize");
  find(handle, library.allocate, "hipMalloc");
  find(handle, library.free, "hipFree");
  find(handle, library.copy, "hipMemcpy");
  find(handle, library.pointer_attribute, "hipPointerGetAttribute");
  find(handle, library.load_module, "hipModuleLoadData");
  find(handle, library.unload_module, "hipModuleUnload");
  find(handle, library.get_function, "hipModuleGetFunction");
  find(handle, library.launch, "hipModuleLaunchKernel");
  library.streams = runtime::StreamApi::load([&](const char* /*cuda*/, const char* name) {
    void* function = nullptr;
    find(handle, function, name);
    return function;
  });
  return library;
}

}  // namespace

std::string Library::describe(Status status) const {
  return fmt::format("{} ({})", error_name(status), error_string(status));
}

void Library::check(Status status, std::string_view action) const {
  if (status == 0) return;
  take_last_error();
  if (status == kOutOfMemory)
    fail("could not {}: the GPU is out of memory; free some of it, and try again", action);
  fault_at({}, "could not {}: {}", action, describe(status));
}

std::vector<std::string> library_files() {
  const char* root = std::getenv("ROCM_PATH");
  return {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so",
          fmt::format("{}/lib/libamdhip64.so", root != nullptr ? root : "/opt/rocm")};
}

Gpu open_gpu(const std::vector<std::string>& files, int ordinal) {
  Gpu gpu{.library = load_library(open_first(files)), .ordinal = ordinal};
  const Library& library = gpu.library;
  DeviceProperties properties{};
  Status status = library.init(0);
  if (status == 0) status = library.device_properties(&properties, ordinal);
  if (status != 0) {
    library.take_last_error();
    fail("the HIP runtime found no GPU: {}; check that rocminfo lists one, {}", library.describe(status),
         kWayOut);
  }
  gpu.name = properties.name.data();
  gpu.chip = properties.chip.data();
  gpu.chip = gpu.chip.substr(0, gpu.chip.find(':'));
  if (gpu.chip != "gfx950" && gpu.chip != "gfx942") {
    fail(
        "the GPU {} is {}, and of AMD's chips Swell compiles only for gfx950 (MI355X) and gfx942 (MI300X); "
        "choose another with HIP_VISIBLE_DEVICES, {}",
        gpu.name, gpu.chip, kWayOut);
  }
  library.check(library.device_attribute(&gpu.processors, DeviceAttribute::processors, ordinal),
                "read the GPU's properties");
  return gpu;
}

DeviceScope::DeviceScope(const Gpu& gpu) : set_device_(gpu.library.set_device), ordinal_(gpu.ordinal) {
  gpu.library.check(gpu.library.get_device(&previous_), "find the current GPU");
  if (previous_ != ordinal_) gpu.library.check(set_device_(ordinal_), "choose the GPU");
}

DeviceScope::~DeviceScope() {
  if (previous_ != ordinal_) set_device_(previous_);
}

}  // namespace swell::hip
