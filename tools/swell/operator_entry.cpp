#include "operator_entry.h"

#include <algorithm>

#include "formats/views.h"
#include "random_data.h"
#include "support/error.h"
#include "support/threads.h"

namespace swell::cli {
namespace {

using kernels::Definition;

constexpr std::int64_t kElementsPerTask = 1 << 18;
/// For each generated element, the bytes of all the forms in which a command holds it at once.
constexpr double kHostBytesPerElement = 12;

Array numbers_of(const kernels::Example& example, Scalar type, const Shape& shape, std::uint64_t seed) {
  if (example.element) {
    std::vector<double> values(dense_byte_size(u8, shape));
    RandomBits random(seed, 0);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) values[i] = example.element(i, random.next());
    return Array::from_doubles(type, shape, values);
  }
  ensure(is_float(type), "an example of integers must give its elements");
  Array normal = random_normal(type == bf16 ? bf16 : f16, shape, seed);
  if (example.spread == 1) return normal.type() == type ? normal : convert_floats(normal.view(), type);
  Array wide = convert_floats(normal.view(), f32);
  parallel_for_ranges(wide.size(), kElementsPerTask, [&](std::int64_t begin, std::int64_t end) {
    for (float& number : wide.as<float>().subspan(begin, end - begin))
      number *= static_cast<float>(example.spread);
  });
  return convert_floats(wide.view(), type);
}

CompiledKernel compile_request(const Definition& definition, const std::string& target,
                               const Request& request) {
  kernels::Call call = kernels::call_of(definition, target, operator_settings(request));
  for (const kernels::Size& size : definition.sizes) {
    if (size.dynamic == kernels::Size::Dynamic::on_request && !request.size(size.name))
      call.dynamic_sizes.push_back(size.name);
  }
  Arguments tensors;
  for (const kernels::Example& example : examples_of(definition, call, request))
    tensors.emplace(example.name, example.like);
  for (const auto& output : kernels::outputs_of(definition, call, tensors)) tensors.insert(output);
  const kernels::Plan plan = kernels::plan_of(definition, call, tensors);
  if (plan.launches().empty())
    fail("at these sizes {} launches nothing; give positive ones", definition.name);
  if (!call.settings.has("launch")) return kernels::compile_launch({}, call, plan.launches()[plan.main()]);
  std::string names;
  for (const kernels::Plan::Launch& launch : plan.launches()) {
    if (launch.kernel.name() == call.settings.text("launch"))
      return kernels::compile_launch({}, call, launch);
    names += (names.empty() ? "" : ", ") + launch.kernel.name();
  }
  fail("{} launches no '{}' here; its launches are {}", definition.name, call.settings.text("launch"), names);
}

std::vector<Request> selftest_cases(const Definition& definition, const std::string& target) {
  std::vector<Request> requests;
  for (const kernels::Case& each : definition.cases(target)) {
    Request& request = requests.emplace_back(Request{.settings = kernels::pieces_of(each.settings, ' ')});
    for (const kernels::Size& size : definition.sizes) {
      if (each.sizes.contains(size.name)) request.shape.push_back({Dim(size.name), each.sizes.at(size.name)});
    }
    ensure(request.shape.size() == each.sizes.size(), "a kernel's case names a size that it lacks");
  }
  return requests;
}

}  // namespace

void HostTensors::add(const std::string& name, Array array) {
  owned_[name] = std::make_shared<const std::variant<Array, PackedMatrix>>(std::move(array));
  views_.emplace(name, std::get<Array>(at(name)));
}

void HostTensors::add(const std::string& name, PackedMatrix matrix, const Shape& shape) {
  owned_[name] = std::make_shared<const std::variant<Array, PackedMatrix>>(std::move(matrix));
  views_.emplace(name, std::get<PackedMatrix>(at(name))).first->second.shape = shape;
}

void HostTensors::add_poisoned(const std::string& name, const TensorView& like) {
  std::vector<Array> parts;
  parts.reserve(like.parts.size());
  for (const ArrayView& part : like.parts) parts.push_back(poisoned(part.type, part.shape));
  if (!like.packing) return add(name, std::move(parts[0]));
  const Shape shape = kernels::as_matrix(like, name).shape;
  add(name, PackedMatrix(*like.packing, shape[0], shape[1], std::move(parts)), like.shape);
}

std::vector<std::string> operator_settings(const Request& request) {
  std::vector<std::string> settings = request.settings;
  if (!request.backend.empty()) settings.push_back("backend=" + request.backend);
  return settings;
}

std::vector<kernels::Example> examples_of(const Definition& definition, const kernels::Call& call,
                                          const Request& request) {
  kernels::Sizes sizes;
  for (const kernels::Size& size : definition.sizes)
    sizes[size.name] = request.size(size.name).value_or(size.usual);
  return definition.examples(call, sizes);
}

HostTensors generate(const std::vector<kernels::Example>& examples) {
  double elements = 0;
  for (const kernels::Example& example : examples)
    elements += static_cast<double>(dense_byte_size(u8, example.like.shape));
  require_host_memory(kHostBytesPerElement * elements);
  HostTensors tensors;
  std::uint64_t seed = 0;
  for (const kernels::Example& example : examples) {
    const TensorView& like = example.like;
    if (!like.packing) {
      tensors.add(example.name, numbers_of(example, like.parts[0].type, like.shape, ++seed));
      continue;
    }
    const Packing& packing = *like.packing;
    const Array numbers = numbers_of(example, bf16, kernels::as_matrix(like, example.name).shape, ++seed);
    const PackedMatrix matrix = quantize(numbers.view(), packing.format, packing.scaling);
    tensors.add(example.name, pack(matrix, packing.layout, packing.scale_layout), like.shape);
  }
  return tensors;
}

HostTensors run_operator(const Operator& op, HostTensors inputs) {
  for (const auto& [name, like] : op.outputs(inputs.views())) inputs.add_poisoned(name, like);
  op.run(inputs.views());
  return inputs;
}

LibraryKernel operator_entry(const Definition& definition) {
  std::vector<std::string> dims, settings;
  dims.reserve(definition.sizes.size());
  for (const kernels::Size& size : definition.sizes) dims.push_back(size.name);
  for (const kernels::Setting& setting : kernels::settings_of(definition))
    settings.push_back(describe(setting));
  const auto own = std::cref(definition);
  return {.name = definition.name,
          .summary = definition.summary,
          .dims = dims,
          .needs_every_size = false,
          .describe_settings = [settings] { return settings; },
          .compile = std::bind_front(compile_request, own),
          .run = std::bind_front(run_operator_file, own),
          .check = std::bind_front(check_operator, own),
          .bench = std::bind_front(bench_operator, own),
          .selftest_cases = std::bind_front(selftest_cases, own),
          .compare_with_cpu = std::bind_front(check_operator, own)};
}

}  // namespace swell::cli
