#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "swell/arguments.h"

namespace swell {

namespace runtime {
class Executor;
struct Access;
}  // namespace runtime

/// A queue of work: a cudaStream_t on `cuda`, a hipStream_t on `hip`, by default the null stream. Other
/// devices finish each launch before it returns, and ignore this.
struct Stream {
  void* handle = nullptr;
};

/// A tensor in a device's memory, each part dense and row-major. Copies share the memory; the last frees it.
class DeviceTensor {
 public:
  /// What a launch takes. The addresses are the device's.
  const TensorView& view() const { return view_; }
  operator const TensorView&() const { return view_; }

  /// Copies a host tensor of the same types and shapes into this one, after all the device's earlier work.
  void upload(const TensorView& host) const;
  /// A host copy of one part, after all the device's earlier work.
  Array download(int part = 0) const;

 private:
  friend class Device;
  DeviceTensor(std::shared_ptr<const runtime::Executor> executor, TensorView like);

  std::shared_ptr<const runtime::Executor> executor_;
  std::vector<std::shared_ptr<void>> memory_;
  TensorView view_;
};

/// Where kernels run. Cheap to copy, and safe to use from several threads.
class Device {
 public:
  /// "cpu", "cuda", "hip", "sim:sm_90a", "sim:gfx950", "sim:gfx942", or "auto": the first of `cuda`, `hip`
  /// and `cpu` that can be opened. Any other device that cannot be opened is an error. "cuda:1" and "hip:1"
  /// are the second visible GPU.
  static Device open(std::string_view name = "auto");

  /// As `open` takes it; never "auto".
  const std::string& name() const;
  /// For people: the name, the hardware, and why "auto" passed over the GPU if it did.
  const std::string& description() const;
  /// What kernels must be compiled for: "sm_90a", "gfx950", "gfx942" or "cpu".
  const std::string& target() const;

  /// A plain tensor that nothing has written.
  DeviceTensor allocate(Scalar type, const Shape& shape) const;
  /// A copy of a host tensor.
  DeviceTensor upload(const TensorView& host) const;

  /// Lends `use` memory for the work that it starts on `stream`, which may be captured in a graph that this
  /// device outlives. Nothing is in it, and `use` must not borrow again.
  void borrow(std::int64_t bytes, Stream stream, const std::function<void(void* memory)>& use) const;

  /// Waits for the work on all streams, and throws if any of it failed.
  void synchronize() const;

 private:
  friend struct runtime::Access;
  explicit Device(std::shared_ptr<const runtime::Executor> executor) : executor_(std::move(executor)) {}

  std::shared_ptr<const runtime::Executor> executor_;
};

}  // namespace swell
