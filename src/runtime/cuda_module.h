#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/function.h"
#include "runtime/cuda_context.h"

namespace swell::cuda {

/// A kernel that the driver has compiled and loaded.
struct Module {
  std::shared_ptr<void> handle;
  Handle function = nullptr;
  /// How many workgroups a persistent grid starts at most: a multiple of the cluster's size.
  std::int64_t resident_workgroups = 0;
  int registers = 0, local_bytes = 0;
  /// What the driver's compiler said. Empty if it had the code in its cache.
  std::string log;
  /// The tensor maps of recent launches, by their parameters.
  std::map<std::vector<std::int64_t>, std::shared_ptr<std::vector<TensorMap>>> tensor_maps;
};

/// Loads `ptx`, which was printed from `function`. If the driver refuses it, the error holds its log.
Module load_module(const Context& context, const ir::Function& function, const std::string& ptx);

}  // namespace swell::cuda
