// Compiling for the tensors at hand.

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>

#include "lang/kernel.h"
#include "runtime/cache.h"
#include "runtime/names.h"
#include "runtime/views.h"
#include "swell/kernel_store.h"
#include "swell/spelling.h"

namespace swell {
namespace {

/// The most that is true of a view that `match_arguments` gave.
ArrayFacts facts_of(const ArrayView& view) {
  ArrayFacts facts;
  if (runtime::is_empty(view)) return facts;
  const runtime::ByteRange span = runtime::bytes_of(view);
  facts.small = span.end - span.begin < ir::kSmallBufferBytes;
  const std::int64_t element_bytes = byte_size(view.type);
  std::int64_t alignment = std::gcd(span.begin, facts.alignment_bytes);
  std::int64_t stride_alignment = alignment;
  std::int64_t dense_stride = 1;
  int single_axis = -1;
  for (int axis = static_cast<int>(view.shape.size()) - 1; axis >= 0; --axis) {
    const std::int64_t stride = view.strides[axis];
    if (view.shape[axis] == 1) {
      single_axis = std::max(single_axis, axis);
      continue;
    }
    facts.dense = facts.dense && stride == dense_stride;
    dense_stride *= view.shape[axis];
    if (stride == 1 && facts.unit_axis < 0) {
      facts.unit_axis = axis;
    } else {
      stride_alignment = std::gcd(stride_alignment, std::max<std::int64_t>(stride, 1) * element_bytes);
    }
  }
  if (facts.dense) {
    facts.unit_axis = -1;
  } else {
    alignment = stride_alignment;
    // An axis of one element has whatever stride suits.
    if (facts.unit_axis < 0) facts.unit_axis = single_axis;
  }
  facts.alignment_bytes = static_cast<int>(alignment);
  return facts;
}

CompileOptions options_for(const Kernel& kernel, const JitOptions& jit, const std::string& target,
                           const Arguments& arguments) {
  const ir::Function& function = lang::function_of(kernel);
  const runtime::Matched given = runtime::match_arguments(function, arguments);
  CompileOptions options{.target = target, .shape = jit.shape, .check_bounds = jit.check_bounds};
  if (target.starts_with("gfx")) options.backend = jit.backend;
  for (std::size_t dim = 0; dim < function.dimensions.size(); ++dim) {
    const std::string& name = function.dimensions[dim].name;
    if (given.sizes[dim] >= 0 && std::ranges::find(jit.dynamic, name, &Dim::name) == jit.dynamic.end())
      options.shape.push_back({Dim(name), given.sizes[dim]});
  }
  for (std::size_t buffer = 0; buffer < function.buffers.size(); ++buffer)
    options.arrays[function.buffers[buffer].name] = facts_of(given.buffers[buffer]);
  return options;
}

void check_dynamic(const Kernel& kernel, const JitOptions& options) {
  for (const Dim& dim : options.dynamic)
    runtime::find_named(lang::function_of(kernel).dimensions, dim.name(), "dimension");
}

}  // namespace

struct KernelStore::Data {
  std::mutex mutex;
  std::map<std::string, CompiledKernel> kernels;
};

KernelStore::KernelStore() : data_(std::make_shared<Data>()) {}

CompiledKernel KernelStore::variant(const Kernel& kernel, const Schedule& schedule, const JitOptions& jit,
                                    const std::string& target, const Arguments& arguments) const {
  check_dynamic(kernel, jit);
  const CompileOptions options = options_for(kernel, jit, canonical_target(target), arguments);
  const std::string key = runtime::cache_key(kernel, schedule, options);
  std::unique_lock lock(data_->mutex);
  if (const auto found = data_->kernels.find(key); found != data_->kernels.end()) return found->second;
  lock.unlock();
  const CompiledKernel compiled = compile(kernel, schedule, options);
  lock.lock();
  return data_->kernels.emplace(key, compiled).first->second;
}

int KernelStore::size() const {
  const std::scoped_lock lock(data_->mutex);
  return static_cast<int>(data_->kernels.size());
}

struct JitKernel::Data {
  Kernel kernel;
  Schedule schedule;
  JitOptions options;
  std::mutex mutex;
  /// By the target and every number that is compiled in.
  std::map<std::pair<std::string, std::vector<std::int64_t>>, CompiledKernel> variants;
};

JitKernel::JitKernel(const Kernel& kernel, const Schedule& schedule, const JitOptions& options)
    : data_(new Data{kernel, schedule, options}) {
  check_dynamic(kernel, options);
}

CompiledKernel JitKernel::variant(const std::string& target, const Arguments& arguments) const {
  const CompileOptions options =
      options_for(data_->kernel, data_->options, canonical_target(target), arguments);
  std::vector<std::int64_t> key;
  key.reserve(options.shape.size() + 4 * options.arrays.size());
  for (const DimValue& size : options.shape) key.push_back(size.value);
  for (const auto& [name, facts] : options.arrays)
    key.insert(key.end(), {facts.dense ? 1 : 0, facts.unit_axis, facts.alignment_bytes, facts.small ? 1 : 0});

  const std::scoped_lock lock(data_->mutex);
  auto found = data_->variants.find({target, key});
  if (found == data_->variants.end()) {
    found = data_->variants.emplace(std::pair(target, key), compile(data_->kernel, data_->schedule, options))
                .first;
  }
  return found->second;
}

void JitKernel::launch(const Device& device, const Arguments& arguments, Stream stream) const {
  variant(device.target(), arguments).launch(device, arguments, stream);
}

int JitKernel::compile_count() const {
  const std::scoped_lock lock(data_->mutex);
  return static_cast<int>(data_->variants.size());
}

void run(const Device& device, const Kernel& kernel, const Schedule& schedule, const Arguments& arguments,
         const JitOptions& options) {
  JitKernel(kernel, schedule, options).variant(device.target(), arguments).run(device, arguments);
}

}  // namespace swell
