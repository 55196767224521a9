// gemm's entry points: from settings and sizes to a compiled variant.

#include "swell/gemm.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <mutex>
#include <numeric>

#include "gemm_kernel.h"
#include "gemm_operands.h"
#include "gemm_schedule.h"
#include "refuse.h"

namespace swell {
namespace {

using kernels::GemmProblem;
using kernels::refuse;

constexpr std::int64_t kMaxSize = std::numeric_limits<std::int32_t>::max();

/// Whole tiles, whole chunks of the native layout, and rows of 16-bit numbers that the copy engine takes.
constexpr std::array<std::int64_t, 3> kUsefulDivisors = {256, 64, 8};

template <class Problem>
auto& size_of(Problem& problem, const Dim& dim) {
  if (dim.name() == "M") return problem.m;
  if (dim.name() == "N") return problem.n;
  if (dim.name() == "K") return problem.k;
  refuse("unknown dimension '{}'; gemm has M, N and K", dim.name());
}

bool contains(const std::vector<Dim>& dims, const Dim& dim) {
  return std::ranges::find(dims, dim.name(), &Dim::name) != dims.end();
}

GemmProblem problem_of(const std::string& target, const GemmSettings& settings, const Packing& a,
                       const Packing& b, Scalar c, const std::vector<DimValue>& shape) {
  kernels::check_operands(target, settings, a, b, c);
  GemmProblem problem = {.target = target, .a = a, .b = b, .c = c};
  for (const auto& [dim, size] : shape) {
    if (size < 0 || size > kMaxSize)
      refuse("{} is {}, and a size must be from 0 to {}", dim.name(), size, kMaxSize);
    size_of(problem, dim) = size;
  }
  // MX formats promise f32 sums, in whatever layout they come.
  const bool stays_wide = is_mx(b.format) && settings.accumulate == Accumulate::precise;
  problem.accumulate = stays_wide ? Accumulate::exact : settings.accumulate;
  problem.schedule = settings.schedule;
  problem.tile = settings.tile;
  problem.waves = settings.waves;
  problem.stages = settings.stages;
  problem.instruction = settings.instruction;
  problem.split_k = settings.split_k;
  problem.reduce = settings.reduce;
  if (settings.instruction && target == "sm_90a")
    refuse("the setting instruction is for AMD's chips; leave it out for {}", target);
  if ((settings.schedule == "four_wave" || settings.schedule == "asymmetric") && target == "sm_90a")
    refuse("the schedule {} is for AMD's chips; on {} use producer_consumer", *settings.schedule, target);
  return problem;
}

/// Checks the user's assumptions against the known sizes, and adds them.
void assume_all(Schedule& schedule, const GemmProblem& problem, const std::vector<Assumption>& assumptions) {
  // A schedule keeps one assumption for each dimension.
  std::map<std::string, std::int64_t> divisors;
  for (const auto& [dim, divisor, remainder] : assumptions) {
    std::int64_t& combined = divisors.emplace(dim.name(), 1).first->second;
    if (remainder != 0 || divisor < 1 || divisor > kMaxSize || std::lcm(combined, divisor) > kMaxSize) {
      refuse("cannot assume {} % {} == {}: the remainder must be 0, and the divisors together from 1 to {}",
             dim.name(), divisor, remainder, kMaxSize);
    }
    if (const std::optional<std::int64_t> size = size_of(problem, dim); size && *size % divisor != 0) {
      refuse(
          "{0} is {1}, which breaks the assumption {0} % {2} == 0; pad {0}, or take {0}%{2} out of `assume`",
          dim.name(), *size, divisor);
    }
    combined = std::lcm(combined, divisor);
    schedule.assume(dim % combined == 0);
  }
}

std::int64_t useful_divisor(std::int64_t size) {
  const auto* divisor =
      std::ranges::find_if(kUsefulDivisors, [&](std::int64_t each) { return size % each == 0; });
  return divisor == kUsefulDivisors.end() ? 1 : *divisor;
}

/// M is left alone: no address depends on what divides it, and each assumption would cost compiles.
void assume_what_holds(Schedule& schedule, const GemmProblem& problem, const std::vector<Dim>& dynamic) {
  for (const Dim& dim : dynamic) {
    const std::optional<std::int64_t> size = size_of(problem, dim);
    if (!size || dim.name() == "M") continue;
    if (const std::int64_t divisor = useful_divisor(*size); divisor > 1) schedule.assume(dim % divisor == 0);
  }
}

/// What K is, or will be assumed to be a multiple of.
std::int64_t known_k_multiple(const GemmProblem& problem, const GemmSettings& settings,
                              const std::vector<Dim>& dynamic) {
  if (problem.k && !contains(dynamic, Dim("K"))) return *problem.k;
  if (!settings.assume) return useful_divisor(problem.k.value_or(1));
  std::int64_t multiple = 1;
  for (const Assumption& assumption : *settings.assume) {
    if (assumption.dim.name() == "K") multiple = std::max(multiple, std::min(assumption.divisor, kMaxSize));
  }
  return multiple;
}

Schedule schedule_for(GemmProblem problem, const GemmSettings& settings, const std::vector<Dim>& dynamic) {
  problem.k_multiple = known_k_multiple(problem, settings, dynamic);
  Schedule schedule = kernels::gemm_schedule(problem);
  if (problem.target == "sm_90a") schedule.accumulate(problem.accumulate);
  schedule.coalesce(settings.coalesce).linearize(settings.linearize);
  if (settings.assume) {
    assume_all(schedule, problem, *settings.assume);
  } else {
    assume_what_holds(schedule, problem, dynamic);
  }
  return schedule;
}

void check_is_matrix(std::string_view name, const TensorView& tensor) {
  if (tensor.shape.size() != 2 || tensor.parts.empty()) {
    refuse("gemm takes {} as a matrix, but got the shape {} in {} array(s)", name, to_string(tensor.shape),
           tensor.parts.size());
  }
}

bool is_regular(const ArrayView& array) {
  constexpr std::int64_t kAlignment = 16, kSmallBytes = std::int64_t{1} << 30;
  if (reinterpret_cast<std::uintptr_t>(array.data) % kAlignment != 0) return false;
  if (array.strides.size() != 2 || array.shape.size() != 2) return true;
  const double pitch = static_cast<double>(array.strides[0]) * byte_size(array.type);
  const bool aligned = array.strides[0] == array.shape[1] || std::fmod(pitch, kAlignment) == 0;
  return array.strides[1] == 1 && aligned && pitch * static_cast<double>(array.shape[0]) < kSmallBytes;
}

std::optional<Scalar> bias_type(const Arguments& arguments) {
  const auto bias = arguments.find("bias");
  if (bias == arguments.end()) return std::nullopt;
  const Scalar type = bias->second.parts.empty() ? u8 : bias->second.parts[0].type;
  if (type != bf16 && type != f16 && type != f32)
    refuse("'bias' is {}, and gemm adds one of bf16, f16 or f32", to_string(type));
  return type;
}

Arguments arguments_of(const TensorView& a, const TensorView& b, const TensorView& c) {
  return {{"a", a}, {"b", b}, {"c", c}};
}

}  // namespace

CompiledKernel compile_gemm(const std::string& target, const GemmSettings& settings,
                            const std::vector<DimValue>& shape) {
  const GemmProblem problem = problem_of(
      target, settings, kernels::packing_for(kernels::a_settings(settings), target),
      kernels::packing_for(kernels::b_settings(settings), target), settings.c.value_or(bf16), shape);
  const std::vector<Dim> dynamic = settings.dynamic.value_or(std::vector<Dim>());
  CompileOptions options = {.target = target, .shape = shape, .backend = settings.backend};
  std::erase_if(options.shape, [&](const DimValue& size) { return contains(dynamic, size.dim); });
  return compile(kernels::gemm_kernel(problem.a, problem.b, problem.c),
                 schedule_for(problem, settings, dynamic), options);
}

struct Gemm::Data {
  Device device;
  GemmSettings settings;
  std::vector<Dim> dynamic;
  std::mutex mutex;
  /// By the packings and the schedule.
  std::map<std::string, JitKernel> kernels;

  JitKernel kernel_for(const GemmProblem& problem, std::optional<Scalar> bias) {
    const Schedule schedule = schedule_for(problem, settings, dynamic);
    std::string key = to_string(schedule) + std::string(to_string(problem.c));
    if (bias) key += fmt::format(" bias {}", to_string(*bias));
    for (const Packing& packing : {problem.a, problem.b}) {
      key += fmt::format(" {} {} {} {}", to_string(packing.format), to_string(packing.layout),
                         to_string(packing.scale_layout), to_string(packing.scaling));
    }
    const std::scoped_lock lock(mutex);
    if (const auto found = kernels.find(key); found != kernels.end()) return found->second;
    const JitKernel kernel(kernels::gemm_kernel(problem.a, problem.b, problem.c, bias), schedule,
                           {.dynamic = dynamic, .backend = settings.backend});
    return kernels.emplace(key, kernel).first->second;
  }

  CompiledKernel variant(const Arguments& arguments);
};

Gemm::Gemm(const Device& device, const GemmSettings& settings)
    : data_(new Data{device, settings, settings.dynamic.value_or(std::vector{Dim("M")})}),
      plain_(device, {"a", "b", "c"}, std::bind_front(&Data::variant, data_)),
      with_bias_(device, {"a", "b", "bias", "c"}, std::bind_front(&Data::variant, data_)) {}

CompiledKernel Gemm::Data::variant(const Arguments& arguments) {
  for (const char* name : {"a", "b", "c"}) {
    if (!arguments.contains(name)) refuse("the tensor '{}' is missing; gemm takes a, b and c", name);
  }
  const TensorView &a = arguments.at("a"), &b = arguments.at("b"), &c = arguments.at("c");
  check_is_matrix("a", a);
  check_is_matrix("b", b);
  check_is_matrix("c", c);
  const std::string& target = device.target();
  GemmProblem problem =
      problem_of(target, settings, kernels::packing_of("a", a), kernels::packing_of("b", b), c.parts[0].type,
                 {{Dim("M"), a.shape[0]}, {Dim("N"), b.shape[0]}, {Dim("K"), a.shape[1]}});
  problem.regular_operands =
      std::ranges::all_of(a.parts, is_regular) && std::ranges::all_of(b.parts, is_regular);
  return kernel_for(problem, bias_type(arguments)).variant(target, arguments);
}

CompiledKernel Gemm::variant(const Arguments& arguments) const { return data_->variant(arguments); }

CompiledKernel Gemm::variant(const TensorView& a, const TensorView& b, const TensorView& c) const {
  return variant(arguments_of(a, b, c));
}

void Gemm::launch(const TensorView& a, const TensorView& b, const TensorView& c, Stream stream) const {
  plain_.launch(std::array{&a, &b, &c}, stream);
}

void Gemm::launch(const TensorView& a, const TensorView& b, const TensorView& bias, const TensorView& c,
                  Stream stream) const {
  with_bias_.launch(std::array{&a, &b, &bias, &c}, stream);
}

void Gemm::run(const TensorView& a, const TensorView& b, const TensorView& c) const {
  variant(a, b, c).run(data_->device, arguments_of(a, b, c));
}

int Gemm::compile_count() const {
  const std::scoped_lock lock(data_->mutex);
  int count = 0;
  for (const auto& [key, kernel] : data_->kernels) count += kernel.compile_count();
  return count;
}

}  // namespace swell
