#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace swell::amdgpu {

/// The 64 bytes from which hardware starts a kernel's waves, as LLVM's AMDHSAKernelDescriptor.h lays them
/// out.
struct KernelDescriptor {
  std::uint32_t lds_bytes, scratch_bytes, kernarg_bytes, reserved0;
  std::int64_t entry_offset;
  std::uint32_t reserved1[5];
  std::uint32_t resources3, resources1, resources2;
  std::uint16_t properties, kernarg_preload;
  std::uint32_t reserved2;
};
static_assert(sizeof(KernelDescriptor) == 64);

/// One entry of a kernel's argument list.
struct KernelArgument {
  /// As "global_buffer", "by_value" or "hidden_block_count_x".
  std::string kind;
  std::int64_t offset = 0, size_bytes = 0;
};

/// What a code object says about one kernel.
struct KernelInfo {
  std::string name;
  KernelDescriptor descriptor{};
  /// The addresses of its first instruction and past its last.
  std::uint64_t code_begin = 0, code_end = 0;
  /// From the descriptor. Scratch is for each lane.
  std::int64_t lds_bytes = 0, scratch_bytes = 0, kernarg_bytes = 0;
  /// From the metadata, or 0 without any. `vgprs` is the whole of a lane's registers, `agprs` included.
  int vgprs = 0, agprs = 0, sgprs = 0, spilled_vgprs = 0, spilled_sgprs = 0, max_threads = 0;
  std::vector<KernelArgument> arguments;
};

/// A part of a code object that is loaded onto the device.
struct Section {
  std::uint64_t address = 0, file_offset = 0, size_bytes = 0;
  bool executable = false;
};

/// A linked HSA code object for gfx950 or gfx942. Reading one needs no LLVM.
class CodeObject {
 public:
  /// A truncated or malformed file, or one for another chip, is an error.
  explicit CodeObject(std::string bytes);

  const std::string& bytes() const { return bytes_; }
  const std::string& chip() const { return chip_; }
  const std::vector<KernelInfo>& kernels() const { return kernels_; }
  const std::vector<Section>& sections() const { return sections_; }
  std::string_view contents(const Section& section) const;

  /// The kernel of this name, or the only one if the name is empty. Otherwise an error that lists them.
  const KernelInfo& kernel(std::string_view name = {}) const;

 private:
  std::string bytes_, chip_;
  std::vector<Section> sections_;
  std::vector<KernelInfo> kernels_;
};

}  // namespace swell::amdgpu
