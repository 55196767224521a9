#include "swell/launcher.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <string_view>
#include <unordered_map>

#include "runtime/journal.h"
#include "runtime/views.h"
#include "support/error.h"

namespace swell {
namespace {

using Tensors = std::span<const TensorView* const>;

/// All that is known of some tensors, but for their addresses.
using Geometry = std::vector<std::int64_t>;

constexpr std::int64_t kAlignmentBytes = 16;

/// With more than this, the launcher forgets them all.
constexpr std::size_t kMostPlans = 8192;

struct GeometryHash {
  std::size_t operator()(const Geometry& geometry) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(geometry.data()), geometry.size() * sizeof(std::int64_t)});
  }
};

std::int64_t address_of(const ArrayView& view) { return std::bit_cast<std::int64_t>(view.data); }

void add(Geometry& geometry, const Shape& numbers) {
  geometry.push_back(std::ssize(numbers));
  for (const std::int64_t number : numbers) geometry.push_back(number);
}

void describe(Tensors tensors, Geometry& geometry) {
  geometry.clear();
  for (const TensorView* tensor : tensors) {
    add(geometry, tensor->shape);
    geometry.push_back(tensor->packing ? std::int64_t{std::bit_cast<std::uint32_t>(*tensor->packing)} : -1);
    geometry.push_back(std::ssize(tensor->parts));
    for (const ArrayView& part : tensor->parts) {
      geometry.push_back(static_cast<std::int64_t>(part.type));
      geometry.push_back(part.data == nullptr ? -1 : address_of(part) % kAlignmentBytes);
      add(geometry, part.shape);
      add(geometry, part.strides);
    }
  }
}

/// A call that passed every check.
struct Plan {
  /// One of the arrays that a launch passes.
  struct Array {
    std::size_t tensor, part;
    int buffer;
    std::int64_t span_bytes;
    bool written;

    const ArrayView& in(Tensors tensors) const { return tensors[tensor]->parts[part]; }
  };

  CompiledKernel kernel;
  runtime::Call call;
  std::vector<Array> arrays;
};

/// Views whose spans meet may still share no byte, which only `bind` can tell.
bool outputs_lie_apart(const Plan& plan, Tensors tensors) {
  for (const Plan::Array& output : plan.arrays) {
    if (!output.written) continue;
    const std::int64_t begin = address_of(output.in(tensors));
    for (const Plan::Array& other : plan.arrays) {
      const std::int64_t distance = address_of(other.in(tensors)) - begin;
      if (&other != &output && distance < output.span_bytes && -distance < other.span_bytes) return false;
    }
  }
  return true;
}

}  // namespace

struct Launcher::Data {
  Device device;
  std::vector<std::string> names;
  Choose choose;
  std::mutex mutex;
  std::unordered_map<Geometry, std::shared_ptr<const Plan>, GeometryHash> plans;

  Arguments by_name(Tensors tensors) const {
    Arguments arguments;
    for (std::size_t i = 0; i < names.size(); ++i) arguments.emplace(names[i], *tensors[i]);
    return arguments;
  }

  Plan make_plan(Tensors tensors) const {
    const Arguments arguments = by_name(tensors);
    Plan plan{choose(arguments)};
    const runtime::Program& program = *plan.kernel.program_;
    plan.call = runtime::checked_call(program, device, arguments);
    const ir::Function& function = program.function();
    for (const ir::Argument& argument : function.arguments) {
      const auto tensor = static_cast<std::size_t>(std::ranges::find(names, argument.name) - names.begin());
      for (std::size_t part = 0; part < argument.buffers.size(); ++part) {
        const int buffer = argument.buffers[part];
        const runtime::ByteRange span = runtime::bytes_of(plan.call.launch.buffers[buffer]);
        plan.arrays.push_back(
            {tensor, part, buffer, span.end - span.begin, function.buffers[buffer].written});
      }
    }
    return plan;
  }

  std::shared_ptr<const Plan> plan_for(Tensors tensors) {
    thread_local Geometry geometry;
    describe(tensors, geometry);
    std::unique_lock lock(mutex);
    if (const auto found = plans.find(geometry); found != plans.end()) return found->second;
    lock.unlock();
    // `choose` may launch too.
    Geometry own = geometry;
    auto plan = std::make_shared<const Plan>(make_plan(tensors));
    lock.lock();
    if (plans.size() == kMostPlans) plans.clear();
    return plans.emplace(std::move(own), std::move(plan)).first->second;
  }
};

Launcher::Launcher(const Device& device, std::vector<std::string> names, Choose choose)
    : data_(new Data{device, std::move(names), std::move(choose)}) {}

void Launcher::launch(Tensors tensors, Stream stream) const {
  if (tensors.size() != data_->names.size())
    fail("the launcher takes {} tensors, but got {}", data_->names.size(), tensors.size());
  const std::shared_ptr<const Plan> plan = data_->plan_for(tensors);
  if (!outputs_lie_apart(*plan, tensors)) {
    plan->kernel.launch(data_->device, data_->by_name(tensors), stream);
    return;
  }
  if (plan->call.workgroups == 0) return;

  // Assigning to the last call reuses its memory.
  thread_local runtime::Call last_call;
  runtime::Call& call = last_call = plan->call;
  const runtime::Program& program = *plan->kernel.program_;
  const std::vector<ir::Parameter>& parameters = program.function().parameters;
  for (const Plan::Array& array : plan->arrays) {
    call.launch.buffers[array.buffer].data = array.in(tensors).data;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].kind == ir::Parameter::Kind::address && parameters[i].subject == array.buffer)
        call.launch.parameters[i] = address_of(array.in(tensors));
    }
  }
  runtime::start(runtime::Access::executor_of(data_->device), program, call, stream);
}

}  // namespace swell
