#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/cuda_driver.h"
#include "swell/array.h"

namespace swell::test {

/// A CUDA driver whose GPU memory is the host's, and which records what it is asked. One may exist at a time.
struct FakeDriver {
  /// The arguments of cuTensorMapEncodeTiled.
  struct Map {
    int type, swizzle;
    void* address;
    Shape shape, stride_bytes, box;
  };

  FakeDriver();
  ~FakeDriver();
  FakeDriver(const FakeDriver&) = delete;
  FakeDriver& operator=(const FakeDriver&) = delete;

  /// Finds the functions that a driver of `version` has.
  cuda::SymbolLookup lookup() const;

  int version = 13000, major = 9, processors = 132;
  cuda::Status init_status = 0, load_status = 0, launch_status = 0;
  std::string_view load_log = "line 3: unknown symbol";
  /// Where allocations are said to lie, and whether GPU 0 can reach another.
  int owner = 0;
  bool has_peer_access = false;
  int blocks_per_processor = 2, clusters = 60;
  /// Stands for the kernel.
  std::function<void(void** arguments)> kernel = [](void**) {};

  int context_depth = 0, loads = 0, waits = 0, capture_mode = 0;
  /// Sizes by address.
  std::map<cuda::Address, std::size_t> allocations;
  std::vector<Map> maps;
  unsigned last_grid = 0;
  void* last_stream = nullptr;
};

}  // namespace swell::test
