#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <unordered_map>

#include "planning.h"
#include "swell/spelling.h"

namespace swell {
namespace {

using kernels::refuse;

constexpr std::int64_t kAlignmentBytes = 16;
/// With more than this, an operator forgets them all. It keeps their kernels.
constexpr std::size_t kMostPlans = 4096;

struct Step {
  CompiledKernel kernel;
  std::vector<std::string> names;
  /// With stand-in addresses.
  std::vector<TensorView> tensors;
  Launcher launcher;
};

/// One of a call's arrays.
struct Span {
  std::string name;
  std::int64_t bytes;
  bool is_written;
};

struct CompiledPlan {
  std::vector<Step> steps;
  std::vector<Span> spans;
  std::int64_t temporary_bytes;
};

template <class Numbers>
void append(std::string& bytes, const Numbers& numbers) {
  bytes += static_cast<char>(numbers.size());
  bytes.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(numbers[0]));
}

/// All that a plan may depend on.
void describe(const Arguments& arguments, std::string& key) {
  key.clear();
  for (const auto& [name, tensor] : arguments) {
    append(key, name);
    append(key, tensor.shape);
    append(key,
           std::span<const Packing>(tensor.packing ? &*tensor.packing : nullptr, tensor.packing ? 1 : 0));
    key += static_cast<char>(tensor.parts.size());
    for (const ArrayView& part : tensor.parts) {
      key += static_cast<char>(part.type);
      key += static_cast<char>(std::bit_cast<std::int64_t>(part.data) % kAlignmentBytes);
      append(key, part.shape);
      append(key, part.strides);
    }
  }
}

/// The addresses of a call's arrays, as Place numbers them.
std::vector<std::int64_t> addresses_of(const Arguments& arguments) {
  std::vector<std::int64_t> addresses(1);
  addresses.reserve(2 * arguments.size() + 1);
  for (const auto& [name, tensor] : arguments) {
    for (const ArrayView& part : tensor.parts) addresses.push_back(std::bit_cast<std::int64_t>(part.data));
  }
  return addresses;
}

void relocate(std::vector<TensorView>& tensors, const std::vector<std::int64_t>& addresses) {
  for (TensorView& tensor : tensors) {
    for (ArrayView& part : tensor.parts) {
      const auto [array, offset_bytes] = kernels::place_of(part.data);
      const std::int64_t base = addresses.at(array);
      part.data = base == 0 ? nullptr : std::bit_cast<void*>(base - base % kAlignmentBytes + offset_bytes);
    }
  }
}

/// A launch checks its own tensors, but cannot see that it overwrites what a later one reads.
void check_apart(const CompiledPlan& plan, const std::vector<std::int64_t>& addresses) {
  if (plan.steps.size() < 2) return;
  for (std::size_t i = 0; i < plan.spans.size(); ++i) {
    const Span& output = plan.spans[i];
    for (std::size_t j = 0; output.is_written && output.bytes > 0 && j < plan.spans.size(); ++j) {
      const Span& other = plan.spans[j];
      const std::int64_t distance = addresses[j + 1] - addresses[i + 1];
      if (i != j && other.bytes > 0 && distance < output.bytes && -distance < other.bytes)
        refuse("the output '{}' overlaps '{}'; give it memory of its own", output.name, other.name);
    }
  }
}

const kernels::Definition& find_definition(std::string_view name) {
  const std::vector<kernels::Definition>& all = kernels::definitions();
  const auto found =
      std::ranges::find(all, match_choice(name, Operator::names()).value_or(""), &kernels::Definition::name);
  if (found == all.end())
    refuse("unknown operator '{}'; the operators are {}{}", name,
           fmt::format("{}", fmt::join(Operator::names(), ", ")), suggest_choice(name, Operator::names()));
  return *found;
}

}  // namespace

struct Operator::Data {
  Device device;
  kernels::Definition definition;
  kernels::Call call;
  KernelStore store;
  std::mutex mutex;
  std::unordered_map<std::string, std::shared_ptr<const CompiledPlan>> plans;

  CompiledPlan compile_plan(const Arguments& arguments) const {
    const kernels::Plan plan = kernels::plan_of(definition, call, arguments);
    CompiledPlan compiled{.temporary_bytes = plan.temporary_bytes()};
    for (const kernels::Plan::Launch& launch : plan.launches()) {
      const CompiledKernel kernel = kernels::compile_launch(store, call, launch);
      std::vector<std::string> names;
      std::vector<TensorView> tensors;
      for (const auto& [name, tensor] : launch.tensors) {
        names.push_back(name);
        tensors.push_back(tensor);
      }
      compiled.steps.push_back(
          {kernel, names, tensors,
           Launcher(device, names, [own = CompiledKernel(kernel)](const Arguments&) { return own; })});
    }
    for (const auto& [name, tensor] : arguments) {
      const bool is_output =
          std::ranges::find(definition.inputs, name, &kernels::Input::name) == definition.inputs.end();
      for (const ArrayView& part : tensor.parts)
        compiled.spans.push_back({name, kernels::span_bytes(part), is_output});
    }
    return compiled;
  }

  std::shared_ptr<const CompiledPlan> plan_for(const Arguments& arguments) {
    thread_local std::string key;
    describe(arguments, key);
    std::unique_lock lock(mutex);
    if (const auto found = plans.find(key); found != plans.end()) return found->second;
    lock.unlock();
    std::string own = key;
    auto plan = std::make_shared<const CompiledPlan>(compile_plan(arguments));
    lock.lock();
    if (plans.size() == kMostPlans) plans.clear();
    return plans.emplace(std::move(own), std::move(plan)).first->second;
  }
};

std::vector<std::string> Operator::names() {
  std::vector<std::string> names;
  for (const kernels::Definition& definition : kernels::definitions()) names.push_back(definition.name);
  return names;
}

Operator::Operator(const Device& device, std::string_view name, const std::vector<std::string>& settings)
    : Operator(device, find_definition(name), settings) {}

Operator::Operator(const Device& device, const kernels::Definition& definition,
                   const std::vector<std::string>& settings)
    : data_(new Data{device, definition, kernels::call_of(definition, device.target(), settings)}) {}

NamedTensors Operator::outputs(const Arguments& inputs) const {
  return kernels::outputs_of(data_->definition, data_->call, inputs);
}

void Operator::launch(const Arguments& arguments, Stream stream) const {
  const std::shared_ptr<const CompiledPlan> plan = data_->plan_for(arguments);
  std::vector<std::int64_t> addresses = addresses_of(arguments);
  check_apart(*plan, addresses);
  const auto start = [&](void* temporaries) {
    addresses[0] = std::bit_cast<std::int64_t>(temporaries);
    // Assigning to these reuses their memory.
    thread_local std::vector<TensorView> tensors;
    thread_local std::vector<const TensorView*> pointers;
    for (const Step& step : plan->steps) {
      relocate(tensors = step.tensors, addresses);
      pointers.clear();
      for (const TensorView& tensor : tensors) pointers.push_back(&tensor);
      step.launcher.launch(pointers, stream);
    }
  };
  if (plan->temporary_bytes == 0) return start(nullptr);
  data_->device.borrow(plan->temporary_bytes, stream, start);
}

void Operator::run(const Arguments& arguments) const {
  const std::shared_ptr<const CompiledPlan> plan = data_->plan_for(arguments);
  std::vector<std::int64_t> addresses = addresses_of(arguments);
  check_apart(*plan, addresses);
  // NaN in every float type, so that a launch which counts on zeros shows.
  Array temporaries(u8, {plan->temporary_bytes});
  std::ranges::fill(temporaries.bytes(), std::byte{0xFF});
  addresses[0] = std::bit_cast<std::int64_t>(temporaries.view().data);
  for (const Step& step : plan->steps) {
    std::vector<TensorView> tensors = step.tensors;
    relocate(tensors, addresses);
    Arguments named;
    for (std::size_t i = 0; i < tensors.size(); ++i) named.emplace(step.names[i], tensors[i]);
    step.kernel.run(data_->device, named);
  }
}

std::vector<CompiledKernel> Operator::variants(const Arguments& arguments) const {
  const std::shared_ptr<const CompiledPlan> plan = data_->plan_for(arguments);
  std::vector<CompiledKernel> variants;
  variants.reserve(plan->steps.size());
  for (const Step& step : plan->steps) variants.push_back(step.kernel);
  return variants;
}

int Operator::compile_count() const { return data_->store.size(); }

}  // namespace swell
