// gemm's entry points: from settings and sizes to a compiled variant.

#include "swell/gemm.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <list>
#include <mutex>
#include <tuple>

#include "gemm_kernel.h"
#include "gemm_operands.h"
#include "gemm_problem.h"
#include "gemm_rewrite.h"
#include "gemm_tuning.h"
#include "refuse.h"
#include "swell/spelling.h"

namespace swell {
namespace {

using kernels::GemmProblem;
using kernels::problem_of;
using kernels::refuse;
using kernels::RewritingGemm;
using kernels::schedule_for;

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

/// Whether a matrix's columns are what `is_regular` asks of rows.
bool lies_by_block(ArrayView array) {
  if (array.shape.size() != 2 || array.strides.size() != 2 || array.strides[1] % 4 != 0) return false;
  std::ranges::reverse(array.shape);
  std::ranges::reverse(array.strides);
  return is_regular(array);
}

std::optional<Scalar> bias_type(const Arguments& arguments) {
  const auto bias = arguments.find("bias");
  if (bias == arguments.end()) return std::nullopt;
  const Scalar type = bias->second.parts.empty() ? u8 : bias->second.parts[0].type;
  if (type != bf16 && type != f16 && type != f32)
    refuse("'bias' is {}, and gemm adds one of bf16, f16 or f32", to_string(type));
  return type;
}

GemmProblem problem_of(const std::string& target, const GemmSettings& settings, const Arguments& arguments) {
  for (const char* name : {"a", "b", "c"}) {
    if (!arguments.contains(name)) refuse("the tensor '{}' is missing; gemm takes a, b and c", name);
    check_is_matrix(name, arguments.at(name));
  }
  const TensorView &a = arguments.at("a"), &b = arguments.at("b");
  GemmProblem problem = problem_of(target, settings, kernels::packing_of("a", a), kernels::packing_of("b", b),
                                   arguments.at("c").parts[0].type,
                                   {{Dim("M"), a.shape[0]}, {Dim("N"), b.shape[0]}, {Dim("K"), a.shape[1]}});
  problem.scales_by_block =
      problem.a.scaling == Scaling::row_block128 && a.parts.size() == 2 && lies_by_block(a.parts[1]);
  problem.regular_operands =
      std::ranges::all_of(std::span(a.parts).first(problem.scales_by_block ? 1 : a.parts.size()),
                          is_regular) &&
      std::ranges::all_of(b.parts, is_regular);
  return problem;
}

Arguments arguments_of(const TensorView& a, const TensorView& b, const TensorView& c) {
  return {{"a", a}, {"b", b}, {"c", c}};
}

}  // namespace

CompiledKernel compile_gemm(const std::string& typed_target, const GemmSettings& settings,
                            const std::vector<DimValue>& shape) {
  const std::string target = canonical_target(typed_target);
  const GemmProblem problem = problem_of(
      target, settings, kernels::packing_for(kernels::a_settings(settings), target),
      kernels::packing_for(kernels::b_settings(settings), target), settings.c.value_or(bf16), shape);
  const std::vector<Dim> dynamic = settings.dynamic.value_or(std::vector<Dim>());
  CompileOptions options = {.target = target, .shape = shape, .backend = settings.backend};
  std::erase_if(options.shape, [&](const DimValue& size) {
    return std::ranges::find(dynamic, size.dim.name(), &Dim::name) != dynamic.end();
  });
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
  /// Those of a, b, c and the bias, and whether a is narrowed.
  using Formats = std::tuple<Packing, Packing, Scalar, std::optional<Scalar>, bool>;
  std::list<std::pair<Formats, RewritingGemm>> rewriters;
  std::shared_ptr<kernels::PlanMemo> plans = std::make_shared<kernels::PlanMemo>();

  JitKernel kernel_for(GemmProblem problem, std::optional<Scalar> bias) {
    problem.memo = plans;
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

  CompiledKernel variant(const Arguments& arguments) {
    return kernel_for(problem_of(device.target(), settings, arguments), bias_type(arguments))
        .variant(device.target(), arguments);
  }

  /// Null where one kernel does it all.
  const RewritingGemm* rewriting(const TensorView& a, const TensorView& b, const TensorView* bias,
                                 const TensorView& c) {
    const std::optional<bool> narrows = RewritingGemm::choose(device.target(), settings, a, b, c);
    if (!narrows || b.parts.empty() || (bias != nullptr && bias->parts.empty())) return nullptr;
    const Formats formats{kernels::packing_of("a", a), kernels::packing_of("b", b), c.parts[0].type,
                          bias != nullptr ? std::optional(bias->parts[0].type) : std::nullopt, *narrows};
    const std::scoped_lock lock(mutex);
    for (const auto& [known, gemm] : rewriters) {
      if (known == formats) return &gemm;
    }
    Arguments arguments = arguments_of(a, b, c);
    if (bias != nullptr) arguments.emplace("bias", *bias);
    const GemmProblem checked = problem_of(device.target(), settings, arguments);
    return &rewriters
                .emplace_back(formats,
                              RewritingGemm(device, settings, checked, bias_type(arguments), *narrows))
                .second;
  }

  const RewritingGemm* rewriting(const Arguments& arguments) {
    problem_of(device.target(), settings, arguments);
    const auto bias = arguments.find("bias");
    return rewriting(arguments.at("a"), arguments.at("b"), bias == arguments.end() ? nullptr : &bias->second,
                     arguments.at("c"));
  }
};

Gemm::Gemm(const Device& device, const GemmSettings& settings)
    : data_(new Data{device, settings, settings.dynamic.value_or(std::vector{Dim("M")})}),
      plain_(device, {"a", "b", "c"}, std::bind_front(&Data::variant, data_)),
      with_bias_(device, {"a", "b", "bias", "c"}, std::bind_front(&Data::variant, data_)) {}

CompiledKernel Gemm::variant(const Arguments& arguments) const {
  const RewritingGemm* rewriting = data_->rewriting(arguments);
  return rewriting != nullptr ? rewriting->variant(arguments) : data_->variant(arguments);
}

CompiledKernel Gemm::variant(const TensorView& a, const TensorView& b, const TensorView& c) const {
  return variant(arguments_of(a, b, c));
}

void Gemm::launch(const TensorView& a, const TensorView& b, const TensorView& c, Stream stream) const {
  if (const RewritingGemm* rewriting = data_->rewriting(a, b, nullptr, c))
    return rewriting->launch(a, b, nullptr, c, stream);
  plain_.launch(std::array{&a, &b, &c}, stream);
}

void Gemm::launch(const TensorView& a, const TensorView& b, const TensorView& bias, const TensorView& c,
                  Stream stream) const {
  if (const RewritingGemm* rewriting = data_->rewriting(a, b, &bias, c))
    return rewriting->launch(a, b, &bias, c, stream);
  with_bias_.launch(std::array{&a, &b, &bias, &c}, stream);
}

void Gemm::run(const TensorView& a, const TensorView& b, const TensorView& c) const {
  run(arguments_of(a, b, c));
}

void Gemm::run(const Arguments& arguments) const {
  if (const RewritingGemm* rewriting = data_->rewriting(arguments)) return rewriting->run(arguments);
  data_->variant(arguments).run(data_->device, arguments);
}

int Gemm::compile_count() const {
  const std::scoped_lock lock(data_->mutex);
  int count = 0;
  for (const auto& [key, kernel] : data_->kernels) count += kernel.compile_count();
  for (const auto& [formats, gemm] : data_->rewriters) count += gemm.compile_count();
  return count;
}

std::vector<TuningTrial> tune_gemm(const Device& device, const GemmSettings& settings, const TensorView& a,
                                   const TensorView& b, const TuneOptions& options) {
  if (!kernels::is_tunable(settings))
    refuse(
        "the tuner chooses the tile, waves, schedule, stages and split itself; leave those settings and "
        "batch_invariant out");
  check_is_matrix("a", a);
  check_is_matrix("b", b);
  const Array c(settings.c.value_or(bf16), {a.shape[0], b.shape[0]});
  const Arguments arguments = arguments_of(a, b, c);
  const GemmProblem problem = problem_of(device.target(), settings, arguments);
  if (const std::optional<bool> narrows = RewritingGemm::choose(device.target(), settings, a, b, c)) {
    const RewritingGemm rewriting(device, settings, problem, std::nullopt, *narrows);
    return rewriting.tune(a, b, options);
  }
  GemmSettings untuned = settings;
  untuned.tuning = "none";
  const auto compile_choice = [&](const std::string& choice, const Arguments& tensors) {
    return Gemm(device, kernels::with_choice(untuned, choice)).variant(tensors);
  };
  std::vector<TuningTrial> trials = search_choices(
      device, arguments, std::bind_front(kernels::tuning_choices, problem), compile_choice, options);
  store_tuning(options.file, kernels::tuning_key(problem), trials.front().choice);
  return trials;
}

}  // namespace swell
