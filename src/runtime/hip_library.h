#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/stream_api.h"

// The part of HIP's runtime API that Swell calls, declared here so that it builds with no ROCm.
// The numbers and the structure are those of hip_runtime_api.h.

namespace swell::hip {

/// A hipError_t. 0 is success.
using Status = int;
inline constexpr Status kInvalidValue = 1, kOutOfMemory = 2;

/// A module, function or stream.
using Handle = void*;

enum class DeviceAttribute : int { processors = 63 };
enum class PointerAttribute : int { device_pointer = 3 };
enum class CopyKind : int { to_device = 1, to_host = 2 };

/// A hipDeviceProp_tR0600. No call gives the chip's name alone; but the one that fills this carries the
/// layout's version in its own name, so a later ROCm cannot change it under us.
struct alignas(8) DeviceProperties {
  std::array<char, 256> name;
  std::array<std::byte, 904> before_chip;
  /// As "gfx942:sramecc+:xnack-".
  std::array<char, 256> chip;
  std::array<std::byte, 56> after_chip;
};
static_assert(sizeof(DeviceProperties) == 1472);

/// The library's entry points. hip_library.cpp pairs each with its exported name.
struct Library {
  Status (*init)(unsigned flags);
  const char* (*error_name)(Status);
  const char* (*error_string)(Status);
  Status (*take_last_error)();
  Status (*get_device)(int*);
  Status (*set_device)(int);
  Status (*device_properties)(DeviceProperties*, int device);
  Status (*device_attribute)(int*, DeviceAttribute, int device);
  Status (*synchronize)();

  Status (*allocate)(void**, std::size_t bytes);
  Status (*free)(void*);
  Status (*copy)(void* to, const void* from, std::size_t bytes, CopyKind);
  Status (*pointer_attribute)(void* value, PointerAttribute, void* address);

  Status (*load_module)(Handle*, const void* image);
  Status (*unload_module)(Handle);
  Status (*get_function)(Handle*, Handle module, const char* name);
  Status (*launch)(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream, void** arguments,
                   void** extra);
  runtime::StreamApi streams;

  /// A status as "hipErrorNoDevice (no ROCm-capable device is detected)".
  std::string describe(Status status) const;
  /// Unless `status` is success, throws an error that says "could not `action`": a fault, unless memory ran
  /// out. It clears the thread's last error, which the next library to ask would take for its own.
  void check(Status status, std::string_view action) const;
};

/// A visible GPU.
struct Gpu {
  Library library;
  std::string name, chip;
  int ordinal = 0, processors = 0;
};

/// Where ROCm's library may be, in the order to try.
std::vector<std::string> library_files();

/// Opens the first of `files` that loads, for good. Throws unless its GPU is a gfx950 or a gfx942.
Gpu open_gpu(const std::vector<std::string>& files = library_files(), int ordinal = 0);

/// Makes a GPU the thread's current one until the end of the scope.
class DeviceScope {
 public:
  explicit DeviceScope(const Gpu& gpu);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  Status (*set_device_)(int);
  int ordinal_, previous_ = 0;
};

}  // namespace swell::hip
