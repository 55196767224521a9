#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "runtime/stream_api.h"

// The part of the CUDA driver API that Swell calls, declared here so that it builds with no toolkit.
// The numbers and structures are those of cuda.h.

namespace swell::cuda {

/// A CUresult. 0 is success.
using Status = int;
inline constexpr Status kOutOfMemory = 2;

/// A context, module, function, stream, event or graph.
using Handle = void*;
/// A CUdeviceptr.
using Address = std::uint64_t;

enum class DeviceAttribute : int { processors = 16, l2_bytes = 38, major = 75, minor = 76 };
enum class FunctionAttribute : int { local_bytes = 3, registers = 4, max_dynamic_shared_bytes = 8 };
enum class PointerAttribute : int { memory_type = 2, device_pointer = 3, device_ordinal = 9 };
enum class JitOption : int {
  info_log = 3,
  info_log_bytes = 4,
  error_log = 5,
  error_log_bytes = 6,
  verbose = 12,
  line_info = 13
};

inline constexpr unsigned kDeviceMemoryType = 2;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr int kRelaxedCapture = 2;

/// A CUtensorMap.
struct alignas(128) TensorMap {
  std::array<std::uint64_t, 16> opaque;
};

/// A CUlaunchAttribute.
struct alignas(8) LaunchAttribute {
  enum class Id : int { cluster_size = 4, dependent_launch = 6 };

  Id id = Id::cluster_size;
  alignas(8) std::array<unsigned, 16> value = {};
};

/// A CUlaunchConfig.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// The driver's entry points. cuda_driver.cpp pairs each with its exported name.
struct Driver {
  Status (*init)(unsigned flags);
  Status (*error_name)(Status, const char**);
  Status (*error_string)(Status, const char**);
  Status (*get_device)(int* device, int ordinal);
  Status (*device_name)(char*, int length, int device);
  Status (*device_attribute)(int*, DeviceAttribute, int device);
  Status (*retain_primary_context)(Handle*, int device);
  Status (*push_context)(Handle);
  Status (*pop_context)(Handle*);
  Status (*synchronize)();

  Status (*allocate)(Address*, std::size_t bytes);
  Status (*free)(Address);
  Status (*copy_to_device)(Address, const void*, std::size_t bytes);
  Status (*copy_to_host)(void*, Address, std::size_t bytes);
  Status (*pointer_attributes)(unsigned count, PointerAttribute*, void** values, Address);

  Status (*load_module)(Handle*, const void* image, unsigned count, JitOption*, void** values);
  Status (*unload_module)(Handle);
  Status (*get_function)(Handle*, Handle module, const char* name);
  Status (*function_attribute)(int*, FunctionAttribute, Handle function);
  Status (*set_function_attribute)(Handle function, FunctionAttribute, int);
  Status (*max_active_blocks)(int*, Handle function, int threads, std::size_t shared_bytes);
  Status (*max_active_clusters)(int*, Handle function, const LaunchConfig*);
  Status (*encode_tensor_map)(TensorMap*, int type, std::uint32_t rank, void* address,
                              const std::uint64_t* shape, const std::uint64_t* stride_bytes,
                              const std::uint32_t* box, const std::uint32_t* steps, int interleave,
                              int swizzle, int l2_promotion, int fill);
  Status (*launch)(Handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, Handle stream, void** arguments,
                   void** extra);
  Status (*launch_with)(const LaunchConfig*, Handle function, void** arguments, void** extra);

  Status (*create_stream)(Handle*, unsigned flags);
  Status (*destroy_stream)(Handle);
  Status (*begin_capture)(Handle stream, int mode);
  Status (*end_capture)(Handle stream, Handle* graph);
  Status (*instantiate_graph)(Handle* executable, Handle graph, unsigned long long flags);
  Status (*launch_graph)(Handle executable, Handle stream);
  Status (*destroy_graph)(Handle);
  Status (*destroy_executable)(Handle);
  Status (*create_event)(Handle*, unsigned flags);
  Status (*destroy_event)(Handle);
  Status (*record_event)(Handle event, Handle stream);
  Status (*elapsed_milliseconds)(float*, Handle start, Handle end);
  runtime::StreamApi streams;

  /// A status as "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)".
  std::string describe(Status status) const;
  /// Unless `status` is success, throws an error that says "could not `action`": a fault, unless memory ran
  /// out.
  void check(Status status, std::string_view action) const;
};

/// Gives the address of a library's exported function, or null.
using SymbolLookup = std::function<void*(const char* name)>;

/// Opens the driver's library for good. Throws if there is none.
SymbolLookup open_driver_library(const std::string& file = "libcuda.so.1");

/// Finds the entry points and starts the driver. Throws if it is too old or finds no GPU.
Driver load_driver(const SymbolLookup& lookup);

}  // namespace swell::cuda
