// `run --check` and `bench` of a kernel that has a Definition. `cpu` defines what it means.

#include <algorithm>
#include <cmath>

#include "formats/views.h"
#include "operator_entry.h"
#include "runtime/timer.h"
#include "support/error.h"

namespace swell::cli {
namespace {

using kernels::Definition;

/// `cpu` needs about a minute for this much, so `bench` compares nothing larger.
constexpr double kMostCheckedOperations = 0x1p36, kMostCheckedBytes = 0x1p30;

std::vector<double> numbers_of(const std::variant<Array, PackedMatrix>& tensor) {
  const auto* matrix = std::get_if<PackedMatrix>(&tensor);
  return matrix != nullptr ? dequantize(*matrix).to_doubles() : std::get<Array>(tensor).to_doubles();
}

void compare(const std::string& name, const std::vector<double>& got, const std::vector<double>& want,
             const kernels::Tolerance& tolerance) {
  double largest = 0;
  for (const double number : want)
    largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  std::size_t wrong = 0, first = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    const double slack = tolerance.relative * std::abs(want[i]) + tolerance.of_largest * largest;
    // Examples hold no NaN, so one in both results is an element that was missed.
    const bool agrees = std::isfinite(want[i]) ? std::abs(got[i] - want[i]) <= slack : got[i] == want[i];
    if (!agrees && wrong++ == 0) first = i;
  }
  if (wrong > 0) {
    fault_at({}, "check failed: {} of {} elements of {} differ from cpu's; number {} is {} and should be {}",
             wrong, got.size(), name, first, got[first], want[first]);
  }
}

/// Compares the outputs among `result` with those of `cpu`, and says so.
std::string compare_with_cpu(const Definition& definition, kernels::Call call, const Request& request,
                             const HostTensors& inputs, const HostTensors& result) {
  const HostTensors want = run_operator(Operator(Device::open("cpu"), definition, request.settings), inputs);
  call.tensors = result.views();
  const kernels::Tolerance tolerance =
      definition.tolerance ? definition.tolerance(call) : kernels::Tolerance();
  std::size_t elements = 0;
  for (const auto& [name, view] : result.views()) {
    if (inputs.views().contains(name)) continue;
    const std::vector<double> got = numbers_of(result.at(name));
    const bool is_exact = !view.packing && !is_float(view.parts[0].type);
    compare(name, got, numbers_of(want.at(name)), is_exact ? kernels::Tolerance() : tolerance);
    elements += got.size();
  }
  if (!definition.tolerance || tolerance.relative + tolerance.of_largest == 0)
    return fmt::format("all {} elements equal cpu's", elements);
  return fmt::format(
      "all {} elements differ from cpu's by at most {:.2g} of themselves plus {:.2g} of the largest",
      elements, tolerance.relative, tolerance.of_largest);
}

std::int64_t byte_count(const Arguments& tensors) {
  std::int64_t bytes = 0;
  for (const auto& [name, tensor] : tensors) {
    for (const ArrayView& part : tensor.parts) bytes += dense_byte_size(part.type, part.shape);
  }
  return bytes;
}

/// Bad settings and sizes are refused before any data is made.
HostTensors checked_inputs(const Definition& definition, const kernels::Call& call, const Request& request,
                           const Operator& op) {
  const std::vector<kernels::Example> examples = examples_of(definition, call, request);
  Arguments tensors;
  for (const kernels::Example& example : examples) tensors.emplace(example.name, example.like);
  for (const auto& output : op.outputs(tensors)) tensors.insert(output);
  op.variants(tensors);
  return generate(examples);
}

}  // namespace

std::string check_operator(const Definition& definition, const Device& device, const Request& request) {
  // cpu would agree with itself.
  if (device.target() == "cpu")
    return "on sim:sm_90a, " + check_operator(definition, Device::open("sim:sm_90a"), request);
  const kernels::Call call = kernels::call_of(definition, device.target(), operator_settings(request));
  const Operator op(device, definition, operator_settings(request));
  const HostTensors inputs = checked_inputs(definition, call, request, op);
  return compare_with_cpu(definition, call, request, inputs, run_operator(op, inputs));
}

Benchmark bench_operator(const Definition& definition, const Device& device, const Request& request) {
  kernels::Call call = kernels::call_of(definition, device.target(), operator_settings(request));
  const Operator op(device, definition, operator_settings(request));
  const HostTensors inputs = checked_inputs(definition, call, request, op);
  const HostTensors result = run_operator(op, inputs);
  call.tensors = result.views();
  kernels::Cost cost{.bytes = byte_count(result.views())};
  if (definition.cost) cost = definition.cost(call);
  const std::int64_t bytes = byte_count(result.views());
  Benchmark benchmark{cost.operations, {{.name = "swell", .bytes = cost.bytes.value_or(bytes)}}};
  if (device.target() == "cpu") {
    benchmark.notes.emplace_back("not checked: cpu defines the result");
  } else if (cost.operations > kMostCheckedOperations || static_cast<double>(bytes) > kMostCheckedBytes) {
    benchmark.notes.emplace_back(
        "not checked: cpu would take minutes at this size; `swell run --check` does it");
  } else {
    benchmark.notes.push_back(compare_with_cpu(definition, call, request, inputs, result));
  }

  std::vector<DeviceTensor> memory;
  runtime::Contender calls(runtime::input_set_count(device, bytes));
  for (auto& each : calls) {
    Arguments arguments;
    for (const auto& [name, view] : result.views())
      arguments.emplace(name, memory.emplace_back(device.upload(view)));
    each = [op, arguments](Stream stream) { op.launch(arguments, stream); };
  }
  calls.front()({});
  benchmark.timings[0].microseconds = runtime::time_microseconds(device, {calls})[0];
  return benchmark;
}

}  // namespace swell::cli
