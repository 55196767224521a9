#include "library.h"

#include <algorithm>
#include <cctype>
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
#include "swell/spelling.h"

namespace swell::cli {
namespace {

/// The kernel's dimensions as "M=...,N=...".
std::string shape_pattern(const LibraryKernel& kernel) {
  std::string pattern;
  for (const std::string& dim : kernel.dims)
    pattern += fmt::format("{}{}=...", pattern.empty() ? "" : ",", dim);
  return pattern;
}

/// The items of "M=1,N=2", of "M=1 N=2", or of "1x2", which gives every dimension in order.
std::vector<std::string> shape_items(std::string_view typed, const std::vector<std::string>& dims) {
  typed = trimmed(typed);
  if (typed.empty()) return {};
  std::vector<std::string> sizes = split_sizes(typed);
  if (typed.find('=') == std::string_view::npos && sizes.size() == dims.size()) {
    for (std::size_t i = 0; i < dims.size(); ++i) sizes[i].insert(0, dims[i] + "=");
    return sizes;
  }
  std::string plain;
  for (std::size_t i = 0; i < typed.size(); ++i) {
    if (typed[i] == ' ') continue;
    const bool starts_name =
        std::isalpha(static_cast<unsigned char>(typed[i])) != 0 && i > 0 && typed[i - 1] == ' ';
    if (starts_name && std::isdigit(static_cast<unsigned char>(plain.back())) != 0) plain += ',';
    plain += typed[i];
  }
  return split(plain, ',');
}

DimValue parse_size(const LibraryKernel& kernel, const std::string& item) {
  const std::vector<std::string> sides = split(item, '=');
  const std::optional<std::string> dim = match_choice(sides[0], kernel.dims);
  if (sides.size() != 2 || !dim) {
    fail("'{}' in --shape names no dimension of {} with a size; write {}{}", item, kernel.name,
         shape_pattern(kernel), dim ? "" : suggest_choice(sides[0], kernel.dims));
  }
  const std::string& text = sides[1];
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0 || size > runtime::kMaxSize) {
    fail("{} is '{}' in --shape, and a size must be a whole number from 0 to {}", sides[0], text,
         runtime::kMaxSize);
  }
  return {Dim(*dim), size};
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
  std::vector<std::string> names;
  for (const LibraryKernel& kernel : library()) names.emplace_back(kernel.name);
  if (const std::optional<std::string> name = match_choice(options.kernel, names))
    return *std::ranges::find(library(), *name, &LibraryKernel::name);
  fail("unknown kernel '{}'; `swell list` names the library's, such as {}{}", options.kernel, names.front(),
       suggest_choice(options.kernel, names));
}

Request read_request(const LibraryKernel& kernel, const KernelOptions& options, bool whole_shape) {
  Request request{.settings = options.settings, .backend = options.backend};
  for (const std::string& item : shape_items(options.shape, kernel.dims)) {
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
