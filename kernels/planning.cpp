#include "planning.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include "swell/spelling.h"

namespace swell::kernels {
namespace {

/// Each array has a range of stand-in addresses of its own, larger than any device's memory.
constexpr int kArrayBits = 48;
constexpr std::int64_t kAlignmentBytes = 16;

template <class Named>
std::string names_of(const std::vector<Named>& all, std::string Named::* name) {
  std::string names;
  for (const Named& each : all) names += (names.empty() ? "" : ", ") + each.*name;
  return names;
}

std::string describe(const TensorView& tensor) {
  if (!tensor.packing) return fmt::format("{} {}", to_string(tensor.parts[0].type), to_string(tensor.shape));
  const Packing& packing = *tensor.packing;
  return fmt::format("{} {} ({} data, {} scales, scaling {})", to_string(packing.format),
                     to_string(tensor.shape), to_string(packing.layout), to_string(packing.scale_layout),
                     to_string(packing.scaling));
}

bool same_form(const TensorView& a, const TensorView& b) {
  return a.shape == b.shape && a.packing == b.packing &&
         std::ranges::equal(a.parts, b.parts, [](const ArrayView& x, const ArrayView& y) {
           return x.type == y.type && x.shape == y.shape;
         });
}

/// A definition may rely on each tensor's parts being those of its shape.
void check_form(const std::string& name, const TensorView& tensor) {
  if (tensor.parts.empty()) refuse("'{}' comes with no array", name);
  const TensorView due = tensor.packing ? tensor_like(*tensor.packing, tensor.shape)
                                        : tensor_like(tensor.parts[0].type, tensor.shape);
  if (!same_form(tensor, due)) {
    refuse("'{}' is {}, which takes {} array(s), the first {} {}; check its format and layout", name,
           describe(tensor), due.parts.size(), to_string(due.parts[0].type), to_string(due.parts[0].shape));
  }
  for (const ArrayView& part : tensor.parts) {
    const Shape strides = strides_of(part);
    if (strides.size() != part.shape.size())
      refuse("'{}' has {} axes but {} strides", name, part.shape.size(), strides.size());
    double reach = 0;
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] < 0 && part.shape[axis] > 1)
        refuse("'{}' has a negative stride along axis {}; pass a copy in ascending order", name, axis);
      reach += static_cast<double>(strides[axis]) * static_cast<double>(part.shape[axis] - 1);
    }
    if (reach * byte_size(part.type) >= static_cast<double>(std::int64_t{1} << (kArrayBits - 1)))
      refuse("'{}' spans more than 2^{} bytes; check its strides", name, kArrayBits - 1);
  }
}

Arguments with_stand_ins(Arguments tensors) {
  std::size_t array = 0;
  for (auto& [name, tensor] : tensors) {
    check_form(name, tensor);
    for (ArrayView& part : tensor.parts) {
      part.data = stand_in(++array, part.data);
      part.strides = strides_of(part);
    }
  }
  return tensors;
}

bool is_input(const Definition& definition, const std::string& name) {
  return std::ranges::find(definition.inputs, name, &Input::name) != definition.inputs.end();
}

NamedTensors checked_outputs(const Definition& definition, Call call, const Arguments& tensors) {
  for (const Input& input : definition.inputs) {
    if (tensors.contains(input.name)) {
      call.tensors.emplace(input.name, tensors.at(input.name));
    } else if (!input.is_optional) {
      refuse("{} needs the tensor '{}'; its inputs are {}", definition.name, input.name,
             names_of(definition.inputs, &Input::name));
    }
  }
  NamedTensors outputs = definition.outputs(call);
  for (const auto& [name, tensor] : tensors) {
    using Named = NamedTensors::value_type;
    if (is_input(definition, name) || std::ranges::find(outputs, name, &Named::first) != outputs.end())
      continue;
    refuse("{} takes no tensor '{}'; its inputs are {}, and here it writes {}", definition.name, name,
           names_of(definition.inputs, &Input::name), names_of(outputs, &Named::first));
  }
  return outputs;
}

}  // namespace

std::vector<Setting> settings_of(const Definition& definition) {
  std::vector<Setting> table = definition.settings;
  table.insert(
      table.end(),
      {{.key = "backend", .choices = {"direct", "llvm"}, .help = "for AMD's chips"},
       {.key = "dynamic", .kind = Setting::Kind::text, .help = "more sizes to keep out of the code, as M,N"},
       {.key = "launch", .kind = Setting::Kind::text, .help = "which kernel `compile` and `explain` show"}});
  return table;
}

Call call_of(const Definition& definition, const std::string& target,
             const std::vector<std::string>& settings) {
  Call call{canonical_target(target), Settings(definition.name, settings_of(definition), settings)};
  if (call.settings.has("dynamic") && !match_choice(call.settings.text("dynamic"), {"none"}))
    call.dynamic_sizes = pieces_of(call.settings.text("dynamic"), ',');
  std::vector<Size> movable = definition.sizes;
  std::erase_if(movable, [](const Size& size) { return size.dynamic == Size::Dynamic::never; });
  std::vector<std::string> sizes(definition.sizes.size());
  std::ranges::transform(definition.sizes, sizes.begin(), &Size::name);
  for (std::string& name : call.dynamic_sizes) {
    name = match_choice(name, sizes).value_or(name);
    if (std::ranges::find(movable, name, &Size::name) == movable.end()) {
      refuse("{} cannot keep '{}' out of its code; `dynamic` takes {}", definition.name, name,
             movable.empty() ? "none" : names_of(movable, &Size::name));
    }
  }
  for (const Size& size : movable) {
    if (size.dynamic == Size::Dynamic::always) call.dynamic_sizes.push_back(size.name);
  }
  return call;
}

NamedTensors outputs_of(const Definition& definition, Call call, const Arguments& tensors) {
  return checked_outputs(definition, std::move(call), with_stand_ins(tensors));
}

void* stand_in(std::size_t array, const void* address) {
  return std::bit_cast<void*>((static_cast<std::int64_t>(array + 1) << kArrayBits) +
                              std::bit_cast<std::int64_t>(address) % kAlignmentBytes);
}

Place place_of(const void* stand_in) {
  const auto address = std::bit_cast<std::int64_t>(stand_in);
  if (address >> kArrayBits == 0)
    throw Error(Error::Kind::internal, "a plan launches on memory that is not the call's");
  return {static_cast<std::size_t>(address >> kArrayBits) - 1, address % (std::int64_t{1} << kArrayBits)};
}

Plan plan_of(const Definition& definition, Call call, const Arguments& tensors) {
  Arguments own = with_stand_ins(tensors);
  for (const auto& [name, due] : checked_outputs(definition, call, own)) {
    if (!own.contains(name)) refuse("{} needs the output '{}', as {}", definition.name, name, describe(due));
    if (!same_form(own.at(name), due))
      refuse("'{}' is {}, but here {} writes {}", name, describe(own.at(name)), definition.name,
             describe(due));
  }
  call.tensors = std::move(own);
  Plan plan;
  definition.plan(call, plan);
  return plan;
}

CompiledKernel compile_launch(const KernelStore& store, const Call& call, const Plan::Launch& launch) {
  JitOptions options = launch.options;
  if (call.settings.has("backend")) options.backend = call.settings.text("backend");
  return store.variant(launch.kernel, launch.schedule, options, call.target, launch.tensors);
}

}  // namespace swell::kernels
