#include "library.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <cstring>

#include "gemm_entry.h"
#include "operator_entry.h"
#include "runtime/amd_code.h"
#include "runtime/views.h"
#include "support/error.h"
#include "support/text.h"

namespace swell::cli {
namespace {

/// The kernel's dimensions as "M=...,N=...".
std::string shape_pattern(const LibraryKernel& kernel) {
  std::string pattern;
  for (const std::string& dim : kernel.dims)
    pattern += fmt::format("{}{}=...", pattern.empty() ? "" : ",", dim);
  return pattern;
}

DimValue parse_size(const LibraryKernel& kernel, const std::string& item) {
  const std::vector<std::string> sides = split(item, '=');
  if (sides.size() != 2 || std::ranges::find(kernel.dims, sides[0]) == kernel.dims.end()) {
    fail("'{}' in --shape names no dimension of {} with a size; write {}", item, kernel.name,
         shape_pattern(kernel));
  }
  const std::string& text = sides[1];
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0 || size > runtime::kMaxSize) {
    fail("{} is '{}' in --shape, and a size must be a whole number from 0 to {}", sides[0], text,
         runtime::kMaxSize);
  }
  return {Dim(sides[0]), size};
}

}  // namespace

std::optional<std::int64_t> Request::size(std::string_view dim) const {
  for (const DimValue& given : shape) {
    if (given.dim.name() == dim) return given.value;
  }
  return std::nullopt;
}

std::span<const LibraryKernel> library() {
  static const std::vector<LibraryKernel> kKernels = [] {
    std::vector<LibraryKernel> all = {gemm_entry()};
    for (const kernels::Definition& definition : kernels::definitions())
      all.push_back(operator_entry(definition));
    return all;
  }();
  return kKernels;
}

const LibraryKernel& find_kernel(const KernelOptions& options) {
  for (const LibraryKernel& kernel : library()) {
    if (kernel.name == options.kernel) return kernel;
  }
  fail("unknown kernel '{}'; `swell list` names the library's, such as {}", options.kernel,
       library().front().name);
}

Request read_request(const LibraryKernel& kernel, const KernelOptions& options, bool whole_shape) {
  Request request{.settings = options.settings, .backend = options.backend};
  std::string shape = options.shape;
  std::erase(shape, ' ');
  for (const std::string& item : shape.empty() ? std::vector<std::string>() : split(shape, ',')) {
    const DimValue size = parse_size(kernel, item);
    if (request.size(size.dim.name())) fail("--shape gives {} twice; give it once", size.dim.name());
    request.shape.push_back(size);
  }
  for (const std::string& dim : kernel.dims) {
    if (whole_shape && kernel.needs_every_size && !request.size(dim)) {
      fail("{} has no size, and generated data needs them all; give --shape {}", dim, shape_pattern(kernel));
    }
  }
  return request;
}

CompiledKernel compile_from(const KernelOptions& options) {
  const LibraryKernel& kernel = find_kernel(options);
  runtime::find_chip(options.target);
  return kernel.compile(options.target, read_request(kernel, options));
}

Device open_device(const KernelOptions& options) {
  Device device = Device::open(options.device);
  if (options.device == "auto") fmt::print(stderr, "swell: using the device {}\n", device.description());
  runtime::chosen_backend(options.backend, device.target());
  return device;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    fail("cannot write to standard output: {}", std::string(std::strerror(errno)));
  }
}

}  // namespace swell::cli
