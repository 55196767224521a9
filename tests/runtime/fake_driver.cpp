#include "fake_driver.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace swell::test {
namespace {

using cuda::Address;
using cuda::Handle;

/// The driver's functions take no argument that could lead to it.
FakeDriver* fake = nullptr;

constexpr cuda::Status kNotSupported = 801;
constexpr std::size_t kMemoryBytes = 1 << 30;

template <class Lambda>
void* pointer(Lambda lambda) {
  return reinterpret_cast<void*>(+lambda);
}

/// Gives success, after storing a result.
template <class T, class Value>
int give(T* result, Value value) {
  *result = value;
  return 0;
}

int allocate(Address* address, std::size_t bytes) {
  void* memory = nullptr;
  if (bytes > kMemoryBytes || posix_memalign(&memory, 256, bytes) != 0) return cuda::kOutOfMemory;
  fake->allocations[std::bit_cast<Address>(memory)] = bytes;
  return give(address, std::bit_cast<Address>(memory));
}

int release(Address address) {
  // Or it would spoil a capture.
  EXPECT_EQ(fake->capture_mode, cuda::kRelaxedCapture);
  fake->allocations.erase(address);
  std::free(std::bit_cast<void*>(address));
  return 0;
}

bool is_allocated(Address address, std::size_t bytes) {
  return std::ranges::any_of(fake->allocations, [&](const auto& allocation) {
    return address >= allocation.first && address + bytes <= allocation.first + allocation.second;
  });
}

int copy(Address on_device, void* to, const void* from, std::size_t bytes) {
  EXPECT_TRUE(is_allocated(on_device, bytes));
  EXPECT_GT(fake->context_depth, 0);
  std::memcpy(to, from, bytes);
  return 0;
}

int attribute(int* value, cuda::DeviceAttribute which, int /*device*/) {
  if (which == cuda::DeviceAttribute::processors) return give(value, fake->processors);
  return give(value, which == cuda::DeviceAttribute::major ? fake->major : 0);
}

int load(Handle* loaded, const void* /*image*/, unsigned count, cuda::JitOption* options, void** values) {
  ++fake->loads;
  const auto* log = std::find(options, options + count, cuda::JitOption::error_log);
  std::ranges::copy(fake->load_log, static_cast<char*>(values[log - options]));
  *loaded = fake;
  return fake->load_status;
}

int encode(cuda::TensorMap* /*map*/, int type, unsigned rank, void* address, const std::uint64_t* shape,
           const std::uint64_t* strides, const unsigned* box, const unsigned* /*steps*/, int /*interleave*/,
           int swizzle, int /*promotion*/, int /*fill*/) {
  fake->maps.push_back(
      {type, swizzle, address, {shape, shape + rank}, {strides, strides + rank - 1}, {box, box + rank}});
  return 0;
}

int launch(Handle /*function*/, unsigned grid, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
           Handle stream, void** arguments, void** /*extra*/) {
  EXPECT_GT(fake->context_depth, 0);
  fake->last_grid = grid;
  fake->last_stream = stream;
  if (fake->launch_status == 0) fake->kernel(arguments);
  return fake->launch_status;
}

int describe_pointer(unsigned count, cuda::PointerAttribute* attributes, void** values, Address address) {
  for (unsigned i = 0; i < count; ++i) {
    switch (attributes[i]) {
      case cuda::PointerAttribute::memory_type:
        give(static_cast<unsigned*>(values[i]), is_allocated(address, 1) ? cuda::kDeviceMemoryType : 0);
        break;
      case cuda::PointerAttribute::device_pointer:
        give(static_cast<Address*>(values[i]), fake->owner == 0 || fake->has_peer_access ? address : 0);
        break;
      default: give(static_cast<int*>(values[i]), fake->owner);
    }
  }
  return 0;
}

const std::map<std::string, void*>& functions() {
  static const std::map<std::string, void*> kFunctions = {
      {"cuDriverGetVersion", pointer([](int* version) { return give(version, fake->version); })},
      {"cuInit", pointer([](unsigned) { return fake->init_status; })},
      {"cuGetErrorName", pointer([](int, const char** text) { return give(text, "CUDA_ERROR_FAKE"); })},
      {"cuGetErrorString", pointer([](int, const char** text) { return give(text, "as the test says"); })},
      {"cuDeviceGet", pointer([](int* device, int) { return give(device, 0); })},
      {"cuDeviceGetName", pointer([](char* name, int, int) { return give(name, 'G'); })},
      {"cuDeviceGetAttribute", pointer(attribute)},
      {"cuDevicePrimaryCtxRetain", pointer([](Handle* context, int) { return give(context, fake); })},
      {"cuCtxPushCurrent_v2",
       pointer([](Handle) { return give(&fake->context_depth, fake->context_depth + 1); })},
      {"cuCtxPopCurrent_v2",
       pointer([](Handle*) { return give(&fake->context_depth, fake->context_depth - 1); })},
      {"cuCtxSynchronize", pointer([] { return give(&fake->waits, fake->waits + 1); })},
      {"cuMemAlloc_v2", pointer(allocate)},
      {"cuMemFree_v2", pointer(release)},
      {"cuMemcpyHtoD_v2", pointer([](Address to, const void* from, std::size_t bytes) {
         return copy(to, std::bit_cast<void*>(to), from, bytes);
       })},
      {"cuMemcpyDtoH_v2", pointer([](void* to, Address from, std::size_t bytes) {
         return copy(from, to, std::bit_cast<void*>(from), bytes);
       })},
      {"cuPointerGetAttributes", pointer(describe_pointer)},
      {"cuThreadExchangeStreamCaptureMode",
       pointer([](int* mode) { return give(mode, std::exchange(fake->capture_mode, *mode)); })},
      {"cuModuleLoadDataEx", pointer(load)},
      {"cuModuleUnload", pointer([](Handle) { return 0; })},
      {"cuModuleGetFunction",
       pointer([](Handle* function, Handle, const char*) { return give(function, fake); })},
      {"cuFuncGetAttribute",
       pointer([](int* value, cuda::FunctionAttribute, Handle) { return give(value, 32); })},
      {"cuFuncSetAttribute", pointer([](Handle, cuda::FunctionAttribute, int) { return 0; })},
      {"cuOccupancyMaxActiveBlocksPerMultiprocessor",
       pointer([](int* count, Handle, int, std::size_t) { return give(count, fake->blocks_per_processor); })},
      {"cuOccupancyMaxActiveClusters",
       pointer([](int* count, Handle, const cuda::LaunchConfig*) { return give(count, fake->clusters); })},
      {"cuTensorMapEncodeTiled", pointer(encode)},
      {"cuLaunchKernel", pointer(launch)},
  };
  return kFunctions;
}

}  // namespace

FakeDriver::FakeDriver() { fake = this; }

FakeDriver::~FakeDriver() {
  EXPECT_EQ(context_depth, 0);
  EXPECT_EQ(capture_mode, 0);
  EXPECT_TRUE(allocations.empty());
  fake = nullptr;
}

cuda::SymbolLookup FakeDriver::lookup() const {
  return [this](const std::string& name) -> void* {
    if (name == "cuTensorMapEncodeTiled" && version < 12000) return nullptr;
    return functions().contains(name) ? functions().at(name) : pointer([] { return kNotSupported; });
  };
}

}  // namespace swell::test
