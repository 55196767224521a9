#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "swell/compile.h"

// The library's kernels other than gemm, by name. docs/kernels.md gives each one's tensors and settings.

namespace swell {

namespace kernels {
struct Definition;
}

/// A dense tensor that has no memory yet: its addresses are null.
TensorView tensor_like(Scalar type, const Shape& shape);
/// The same for a packed matrix. Axes before the last two, of a batch or a stack, count as more rows.
TensorView tensor_like(const Packing& packing, const Shape& shape);

/// Tensors with their names, in a kernel's own order.
using NamedTensors = std::vector<std::pair<std::string, TensorView>>;

/// One library kernel on one device. A call is one or several launches, and never waits for the device.
/// Copies share their variants. Safe to use from several threads.
class Operator {
 public:
  /// The names that the constructor takes.
  static std::vector<std::string> names();

  /// Each setting is KEY=VALUE, and a key's last value counts.
  Operator(const Device& device, std::string_view name, const std::vector<std::string>& settings = {});
  Operator(const Device& device, const kernels::Definition& definition,
           const std::vector<std::string>& settings = {});

  /// What a call with these inputs writes, as `tensor_like` gives it. It reads none of their memory.
  NamedTensors outputs(const Arguments& inputs) const;

  /// Starts the work on inputs and outputs in the device's memory. Once a call has run, the same call can be
  /// captured in a CUDA graph, which this object must outlive.
  void launch(const Arguments& arguments, Stream stream = {}) const;
  /// The same for tensors in the host's memory, as CompiledKernel::run.
  void run(const Arguments& arguments) const;

  /// Compiles what such a call needs, and gives its kernels in the order of their launches.
  std::vector<CompiledKernel> variants(const Arguments& arguments) const;
  /// How many different kernels its calls have needed.
  int compile_count() const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

}  // namespace swell
