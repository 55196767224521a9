#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "swell/compile.h"

namespace swell {

/// Launches with little work on the host. The first call with tensors of some types, sizes, strides and
/// alignment chooses a kernel and checks them all; later calls check only what depends on the addresses.
/// Copies share what they remember. Safe to use from several threads.
class Launcher {
 public:
  /// Its answer may depend on an address only modulo 16.
  using Choose = std::function<CompiledKernel(const Arguments&)>;

  /// `names` are the kernel's tensors, in the order in which each launch passes them.
  Launcher(const Device& device, std::vector<std::string> names, Choose choose);

  /// As CompiledKernel::launch.
  void launch(std::span<const TensorView* const> tensors, Stream stream = {}) const;

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

}  // namespace swell
