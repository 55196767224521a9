#pragma once

#include "definition.h"
#include "swell/kernel_store.h"

// From a definition and a call's tensors to compiled launches.

namespace swell::kernels {

/// Its own settings, and those that every kernel takes.
std::vector<Setting> settings_of(const Definition& definition);

/// A call with no tensors yet. It refuses bad settings.
Call call_of(const Definition& definition, const std::string& target,
             const std::vector<std::string>& settings);

/// The outputs for the inputs among `tensors`.
NamedTensors outputs_of(const Definition& definition, Call call, const Arguments& tensors);

/// Where a stand-in address points. Array 0 holds the temporaries; the parts of the call's tensors follow, in
/// the order of their names.
struct Place {
  std::size_t array;
  std::int64_t offset_bytes;
};

Place place_of(const void* stand_in);

/// The stand-in for an array's address.
void* stand_in(std::size_t array, const void* address = nullptr);

/// Checks a call's inputs and outputs, and plans it.
Plan plan_of(const Definition& definition, Call call, const Arguments& tensors);

/// One of that plan's kernels.
CompiledKernel compile_launch(const KernelStore& store, const Call& call, const Plan::Launch& launch);

/// An array's strides, also when it leaves them empty.
Shape strides_of(const ArrayView& array);

/// The bytes from an array's first element to the end of its last.
std::int64_t span_bytes(const ArrayView& array);

}  // namespace swell::kernels
