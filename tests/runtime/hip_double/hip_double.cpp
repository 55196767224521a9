// The numbers here are HIP 7.1's, stated apart from src/runtime/hip_library.h since they are its check.

#include "hip_double.h"

#include <elf.h>

#include <cstdlib>
#include <cstring>

namespace {

constexpr int kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kNoDevice = 100, kInvalidDevice = 101,
              kInvalidImage = 200, kNotFound = 500, kCaptureUnsupported = 900;
constexpr int kRelaxedCapture = 2;
constexpr std::size_t kPropertiesBytes = 1472, kChipOffset = 1160;
constexpr int kMultiprocessorCount = 63, kDevicePointer = 3, kHostToDevice = 1, kDeviceToHost = 2;
constexpr unsigned kStreamNonBlocking = 1, kEventDisableTiming = 2;

swell::test::HipDouble& state() {
  static swell::test::HipDouble value;
  return value;
}

int failure(int status) { return state().last_error = status; }

int outcome(int status) { return status == kSuccess ? status : failure(status); }

bool is_on_device(const void* address, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  for (const auto& [begin, size] : state().allocations) {
    if (first >= begin && first + bytes <= begin + size) return true;
  }
  return false;
}

/// A module is its one function too.
struct Module {
  std::string code_object, kernel;
};

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): these are HIP's names.
extern "C" {

swell::test::HipDouble* hip_double() { return &state(); }

int hipRuntimeGetVersion(int* version) {
  *version = state().version;
  return kSuccess;
}

int hipInit(unsigned flags) {
  if (flags != 0) return failure(kInvalidValue);
  return state().devices > 0 ? kSuccess : failure(kNoDevice);
}

const char* hipGetErrorName(int status) {
  return status == kNoDevice ? "hipErrorNoDevice" : "hipErrorUnknown";
}

const char* hipGetErrorString(int status) { return status == kNoDevice ? "no device" : "unknown error"; }

int hipGetLastError() {
  const int status = state().last_error;
  state().last_error = kSuccess;
  return status;
}

int hipGetDevice(int* device) {
  *device = state().current_device;
  return kSuccess;
}

int hipSetDevice(int device) {
  if (device >= state().devices) return failure(kInvalidDevice);
  state().current_device = device;
  return kSuccess;
}

int hipGetDevicePropertiesR0600(char* properties, int device) {
  if (device >= state().devices) return failure(kInvalidDevice);
  const std::string name = "Test double";
  std::memset(properties, '?', kPropertiesBytes);
  std::memcpy(properties, name.c_str(), name.size() + 1);
  std::memcpy(properties + kChipOffset, state().chip.c_str(), state().chip.size() + 1);
  return kSuccess;
}

int hipDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute != kMultiprocessorCount || device >= state().devices) return failure(kInvalidValue);
  *value = state().processors;
  return kSuccess;
}

int hipDeviceSynchronize() { return state().current_device == 0 ? kSuccess : failure(kInvalidDevice); }

int hipMalloc(void** memory, std::size_t bytes) {
  if (state().current_device != 0) return failure(kInvalidDevice);
  if (bytes > state().free_bytes || posix_memalign(memory, 256, bytes) != 0) return failure(kOutOfMemory);
  state().allocations[static_cast<std::byte*>(*memory)] = bytes;
  return kSuccess;
}

int hipFree(void* memory) {
  // As if a stream were being captured.
  if (state().capture_mode != kRelaxedCapture) return failure(kCaptureUnsupported);
  if (state().allocations.erase(static_cast<std::byte*>(memory)) == 0) return failure(kInvalidValue);
  std::free(memory);
  return kSuccess;
}

int hipMemcpy(void* to, const void* from, std::size_t bytes, int kind) {
  if (is_on_device(to, bytes) != (kind == kHostToDevice) ||
      is_on_device(from, bytes) != (kind == kDeviceToHost))
    return failure(kInvalidValue);
  std::memcpy(to, from, bytes);
  return kSuccess;
}

int hipPointerGetAttribute(void* value, int attribute, void* address) {
  if (attribute != kDevicePointer || !is_on_device(address, 1)) return failure(kInvalidValue);
  *static_cast<void**>(value) = address;
  return kSuccess;
}

int hipModuleLoadData(Module** module, const void* image) {
  if (state().load_status != kSuccess) return failure(state().load_status);
  // The call gives no size, and the section headers come last.
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN) return failure(kInvalidImage);
  *module = new Module{
      {static_cast<const char*>(image), header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize}};
  ++state().loads;
  return kSuccess;
}

int hipModuleUnload(Module* module) {
  delete module;
  ++state().unloads;
  return kSuccess;
}

int hipModuleGetFunction(Module** function, Module* module, const char* name) {
  if (module->code_object.find(name + std::string(".kd")) == std::string::npos) return failure(kNotFound);
  module->kernel = name;
  *function = module;
  return kSuccess;
}

int hipModuleLaunchKernel(Module* function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                          unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                          void* stream, void** arguments, void** extra) {
  if (state().current_device != 0) return failure(kInvalidDevice);
  if (arguments == nullptr || extra != nullptr) return failure(kInvalidValue);
  return outcome(state().run({function->code_object,
                              function->kernel,
                              {grid_x, grid_y, grid_z},
                              {block_x, block_y, block_z},
                              shared_bytes,
                              stream,
                              arguments}));
}

// A launch has ended when it returns, and nothing is captured.

int hipStreamCreateWithFlags(void** stream, unsigned flags) {
  *stream = &state();
  return flags == kStreamNonBlocking ? kSuccess : failure(kInvalidValue);
}

int hipEventCreateWithFlags(void** event, unsigned flags) {
  *event = &state();
  return flags == kEventDisableTiming ? kSuccess : failure(kInvalidValue);
}

int hipStreamSynchronize(void* /*stream*/) { return kSuccess; }
int hipStreamDestroy(void* /*stream*/) { return kSuccess; }
int hipStreamWaitEvent(void* /*stream*/, void* /*event*/, unsigned /*flags*/) { return kSuccess; }
int hipEventRecord(void* /*event*/, void* /*stream*/) { return kSuccess; }
int hipEventQuery(void* /*event*/) { return outcome(state().event_status); }
int hipEventDestroy(void* /*event*/) { return kSuccess; }
int hipUserObjectCreate() { return failure(kInvalidValue); }
int hipGraphRetainUserObject() { return failure(kInvalidValue); }

int hipThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, state().capture_mode);
  return kSuccess;
}

int hipStreamGetCaptureInfo_v2(void* /*stream*/, int* status) {
  *status = 0;
  return kSuccess;
}

int hipMemsetAsync(void* to, int value, std::size_t bytes, void* /*stream*/) {
  if (!is_on_device(to, bytes)) return failure(kInvalidValue);
  std::memset(to, value, bytes);
  return kSuccess;
}

int hipMemset2DAsync(std::byte* to, std::size_t pitch, int value, std::size_t width, std::size_t height,
                     void* stream) {
  for (std::size_t row = 0; row < height; ++row) {
    if (const int status = hipMemsetAsync(to + row * pitch, value, width, stream)) return status;
  }
  return kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
