#include "emulate_command.h"

#include <algorithm>

#include "launch_file.h"
#include "support/files.h"
#include "swell/safetensors.h"

namespace swell::cli {

void emulate_command(const EmulateOptions& options) {
  const amdgpu::CodeObject object(read_file(options.code_object));
  const SafetensorsFile input(options.input);
  // Copies of the bytes, whatever their type, aligned as a device's allocations are.
  std::vector<Array> copies;
  sim::amd::Launch launch = {.as_strict_as_llvm = false};
  SafetensorsWriter writer(input.metadata());
  for (StoredTensor tensor : input.tensors()) {
    Array& copy = copies.emplace_back(Scalar::u8, Shape{std::ssize(tensor.bytes)});
    std::ranges::copy(tensor.bytes, copy.bytes().begin());
    launch.tensors.push_back({tensor.name, copy.view()});
    tensor.bytes = copy.bytes();
    writer.add(std::move(tensor));
  }
  read_launch_file(options.launch, launch);
  sim::amd::emulate(object, launch);
  writer.write(options.output);
}

}  // namespace swell::cli
