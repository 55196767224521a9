#include "readers.h"

#include <array>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "backend/llvm/code_object.h"
#include "launch_file.h"
#include "runtime/disk_cache.h"
#include "support/files.h"
#include "support/text.h"
#include "swell/gemm.h"
#include "swell/operator.h"
#include "swell/swell.h"

namespace swell::test {
namespace {

constexpr const char *kCacheKey = "0123", *kCacheEntry = "/kernels-0/0123", *kCached = "a compiled kernel";

std::string saved(const std::string& bytes, const std::string& path) {
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string tensors_example(const std::string& folder) {
  const PackedMatrix matrix = quantize(Array(f32, {2, 32}).view(), Format::mxfp4);
  SafetensorsWriter writer(Metadata{{"note", "a"}});
  writer.add("plain", Array(bf16, {2, 3}));
  writer.add("shuffled", pack(matrix, DataLayout::shuffled, ScaleLayout::shuffled));
  writer.add("rows", quantize(Array(f32, {2, 8}).view(), Format::e4m3, Scaling::row));
  writer.write(folder + "/example");
  return read_file(folder + "/example");
}

void read_tensors(const std::string& bytes, const std::string& folder) {
  const SafetensorsFile file(saved(bytes, folder + "/input"));
  for (const StoredTensor& tensor : file.tensors()) {
    if (file.has_packed(tensor.name)) unpack(file.load_packed(tensor.name));
    Array(file.view(tensor.name)).to_doubles();
  }
}

std::string code_example(const std::string& /*folder*/) {
  const Dim M("M");
  KernelBuilder kernel("copy");
  write(kernel.output("y", f32, {M}), read(kernel.input("x", f32, {M})));
  return compile(kernel.finish(), Schedule().tile({{M, 256}}), {.target = "gfx950"}).binary();
}

void read_code(const std::string& bytes, const std::string& /*folder*/) {
  const amdgpu::CodeObject object(bytes);
  std::string contents;
  for (const amdgpu::Section& section : object.sections()) contents += object.contents(section);
  object.kernel();
}

std::string launch_example(const std::string& /*folder*/) {
  return R"({"kernel": "k", "grid": [2, 1, 1], "block": [64], "shared_bytes": 0,
    "args": [{"offset": 0, "tensor": "c"}, {"offset": 8, "f32": 1.5e3}, {"offset": 16, "i64": -256}]})";
}

void read_launch(const std::string& bytes, const std::string& folder) {
  sim::amd::Launch launch{.tensors = {{"c", {}}}};
  cli::read_launch_file(saved(bytes, folder + "/input"), launch);
}

std::string cache_example(const std::string& folder) {
  runtime::DiskCache{folder, 1 << 20}.store(kCacheKey, kCached);
  return read_file(folder + kCacheEntry);
}

/// A damaged entry is a miss, which counts as a refusal here.
void read_cache(const std::string& bytes, const std::string& folder) {
  std::filesystem::create_directories(std::filesystem::path(folder + kCacheEntry).parent_path());
  saved(bytes, folder + kCacheEntry);
  const std::optional<std::string> found = runtime::DiskCache{folder, 1 << 20}.find(kCacheKey);
  if (!found) throw Error(Error::Kind::bad_input, "a miss");
  // libFuzzer learns checksums from comparisons, and so can write a whole entry of its own.
  runtime::DiskCache{folder, 1 << 20}.store(kCacheKey, *found);
  if (read_file(folder + kCacheEntry) != bytes) throw std::logic_error("the cache took a damaged entry");
}

std::string tuning_example(const std::string& folder) {
  store_tuning(folder + "/tunings", "gemm", "tile=16x64x256 split_k=2");
  return read_file(folder + "/tunings");
}

void read_tuning(const std::string& bytes, const std::string& folder) {
  for (const auto& [key, choice] : read_tunings(saved(bytes, folder + "/input")))
    parse_gemm_settings(split(choice, ' '));
}

std::string settings_example(const std::string& /*folder*/) {
  return "gemm\nb=mxfp4\ntile=128x128x64\nwaves=1x8\nassume=M%32,K%256==0\ndynamic=M,K\ninstruction=16x16";
}

/// A kernel's name, and then a setting on each line.
void read_settings(const std::string& bytes, const std::string& /*folder*/) {
  static const Device kDevice = Device::open("cpu");
  const std::vector<std::string> lines = split(bytes, '\n'), settings(lines.begin() + 1, lines.end());
  if (lines.front() == "gemm") {
    parse_gemm_settings(settings);
  } else {
    const Operator named(kDevice, lines.front(), settings);
  }
}

std::string operator_example(const std::string& /*folder*/) {
  return "attention\ncausal=on\nscale=1.5e-1\nwindow=128\ntile=128x64\nlayout=bshd";
}

constexpr auto kReaders = std::to_array<Reader>({
    {"safetensors", tensors_example, read_tensors},
    {"code_object", code_example, read_code},
    {"launch", launch_example, read_launch},
    {"cache", cache_example, read_cache},
    {"tuning", tuning_example, read_tuning},
    {"gemm_settings", settings_example, read_settings},
    {"settings", operator_example, read_settings},
});

}  // namespace

std::span<const Reader> readers() { return kReaders; }

bool takes(const Reader& reader, const std::string& bytes, const std::string& folder) {
  try {
    reader.read(bytes, folder);
    return true;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::bad_input) throw;
    return false;
  }
}

}  // namespace swell::test
