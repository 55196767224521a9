#include "backend/llvm/code_object.h"

#include <elf.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace swell::amdgpu {
namespace {

// From LLVM's BinaryFormat/ELF.h.
constexpr unsigned kMachineMask = 0xFF, kMachineGfx942 = 0x4C, kMachineGfx950 = 0x4F;
constexpr unsigned kMetadataNote = 32;

constexpr std::string_view kDescriptorSuffix = ".kd";

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size,
                       std::string_view what) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    fail("the code object is truncated or damaged: {} needs {} bytes at offset {}, of {}", what, size, offset,
         bytes.size());
  }
  return bytes.substr(offset, size);
}

template <class T>
T read(std::string_view bytes, std::uint64_t offset, std::string_view what) {
  T value;
  std::ranges::copy(slice(bytes, offset, sizeof value, what), reinterpret_cast<char*>(&value));
  return value;
}

std::string_view bytes_of(std::string_view file, const Elf64_Shdr& section) {
  return slice(file, section.sh_offset, section.sh_size, "a section");
}

std::string chip_of(const Elf64_Ehdr& header) {
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_AMDGPU) {
    fail("this ELF file is for machine {}, so it is no AMD GPU code object", header.e_machine);
  }
  if (header.e_type != ET_DYN) fail("the code object is not linked; link it with `ld.lld -shared`");
  const unsigned machine = header.e_flags & kMachineMask;
  if (machine == kMachineGfx950) return "gfx950";
  if (machine == kMachineGfx942) return "gfx942";
  fail("the code object is for AMD chip number {:#x}; compile it for gfx950 or gfx942", machine);
}

using Symbols = std::map<std::string, Elf64_Sym>;

void read_symbols(std::string_view table, std::string_view names, Symbols& symbols) {
  for (std::size_t offset = 0; offset < table.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = read<Elf64_Sym>(table, offset, "a symbol");
    slice(names, symbol.st_name, 1, "a symbol's name");
    const std::string_view name = names.substr(symbol.st_name);
    symbols.emplace(name.substr(0, name.find('\0')), symbol);
  }
}

const Section& section_at(const std::vector<Section>& sections, std::uint64_t address,
                          const std::string& what) {
  for (const Section& section : sections) {
    if (address - section.address < section.size_bytes) return section;
  }
  fail("the code object is damaged: {} is at {:#x}, which is in no section", what, address);
}

KernelInfo read_kernel(const CodeObject& object, const Symbols& symbols, const std::string& symbol) {
  KernelInfo kernel{.name = symbol.substr(0, symbol.size() - kDescriptorSuffix.size())};
  const std::uint64_t address = symbols.at(symbol).st_value;
  const Section& data = section_at(object.sections(), address, symbol);
  kernel.descriptor = read<KernelDescriptor>(object.contents(data), address - data.address, symbol);
  kernel.lds_bytes = kernel.descriptor.lds_bytes;
  kernel.scratch_bytes = kernel.descriptor.scratch_bytes;
  kernel.kernarg_bytes = kernel.descriptor.kernarg_bytes;
  kernel.code_begin = address + kernel.descriptor.entry_offset;
  const Section& code = section_at(object.sections(), kernel.code_begin, "the code of " + kernel.name);
  kernel.code_end = code.address + code.size_bytes;
  // Assembly written by hand often gives its symbols no size.
  if (const auto found = symbols.find(kernel.name); found != symbols.end() && found->second.st_size != 0) {
    kernel.code_end =
        kernel.code_begin + std::min(found->second.st_size, kernel.code_end - kernel.code_begin);
  }
  return kernel;
}

void apply_metadata(std::string_view message_pack, std::vector<KernelInfo>& kernels) {
  using nlohmann::json;
  const json metadata = json::from_msgpack(message_pack, false);
  for (const json& entry : metadata.at("amdhsa.kernels")) {
    for (KernelInfo& kernel : kernels) {
      if (entry.at(".symbol") != kernel.name + std::string(kDescriptorSuffix)) continue;
      kernel.vgprs = entry.value(".vgpr_count", 0);
      kernel.agprs = entry.value(".agpr_count", 0);
      kernel.sgprs = entry.value(".sgpr_count", 0);
      kernel.spilled_vgprs = entry.value(".vgpr_spill_count", 0);
      kernel.spilled_sgprs = entry.value(".sgpr_spill_count", 0);
      kernel.max_threads = entry.value(".max_flat_workgroup_size", 0);
      kernel.kernarg_bytes =
          std::max<std::int64_t>(kernel.kernarg_bytes, entry.value(".kernarg_segment_size", 0));
      for (const json& argument : entry.value(".args", json::array())) {
        kernel.arguments.push_back(
            {argument.at(".value_kind"), argument.at(".offset"), argument.at(".size")});
      }
    }
  }
}

void read_notes(std::string_view notes, std::vector<KernelInfo>& kernels) {
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (std::uint64_t offset = 0; offset < notes.size();) {
    const auto note = read<Elf64_Nhdr>(notes, offset, "a note");
    offset += sizeof note + padded(note.n_namesz);
    const std::string_view contents = slice(notes, offset, note.n_descsz, "a note");
    offset += padded(note.n_descsz);
    try {
      if (note.n_type == kMetadataNote) apply_metadata(contents, kernels);
    } catch (const nlohmann::json::exception& error) {
      fail("the code object's metadata is damaged: {}", error.what());
    }
  }
}

}  // namespace

CodeObject::CodeObject(std::string bytes) : bytes_(std::move(bytes)) {
  if (bytes_.starts_with("__CLANG_OFFLOAD_BUNDLE__") || bytes_.starts_with("CCOB")) {
    fail("this is an offload bundle; take the code object out with `clang-offload-bundler --unbundle`");
  }
  if (!bytes_.starts_with(ELFMAG)) fail("this is no code object: it does not start as an ELF file does");
  const auto header = read<Elf64_Ehdr>(bytes_, 0, "the header");
  chip_ = chip_of(header);

  std::vector<Elf64_Shdr> headers(header.e_shnum);
  const std::string_view table =
      slice(bytes_, header.e_shoff, headers.size() * sizeof(Elf64_Shdr), "the table of sections");
  std::ranges::copy(table, reinterpret_cast<char*>(headers.data()));

  Symbols symbols;
  for (const Elf64_Shdr& section : headers) {
    if (section.sh_type == SHT_PROGBITS && (section.sh_flags & SHF_ALLOC) != 0) {
      sections_.push_back({section.sh_addr, section.sh_offset, bytes_of(bytes_, section).size(),
                           (section.sh_flags & SHF_EXECINSTR) != 0});
    } else if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM) {
      const auto names = read<Elf64_Shdr>(table, section.sh_link * sizeof section, "the symbols' names");
      read_symbols(bytes_of(bytes_, section), bytes_of(bytes_, names), symbols);
    }
  }
  for (const auto& [name, symbol] : symbols) {
    if (name.ends_with(kDescriptorSuffix)) kernels_.push_back(read_kernel(*this, symbols, name));
  }
  if (kernels_.empty()) fail("the code object has no kernel: no symbol ends in {}", kDescriptorSuffix);
  for (const Elf64_Shdr& section : headers) {
    if (section.sh_type == SHT_NOTE) read_notes(bytes_of(bytes_, section), kernels_);
  }
}

std::string_view CodeObject::contents(const Section& section) const {
  return slice(bytes_, section.file_offset, section.size_bytes, "a section");
}

const KernelInfo& CodeObject::kernel(std::string_view name) const {
  std::string names;
  for (const KernelInfo& kernel : kernels_) {
    if (kernel.name == name || (name.empty() && kernels_.size() == 1)) return kernel;
    names += (names.empty() ? "" : ", ") + kernel.name;
  }
  if (name.empty()) fail("the code object has {} kernels; name one of {}", kernels_.size(), names);
  fail("the code object has no kernel '{}'; it has {}", name, names);
}

}  // namespace swell::amdgpu
