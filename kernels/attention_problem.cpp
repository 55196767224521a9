#include "attention_problem.h"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace swell::kernels {
namespace {

constexpr std::int64_t kHeadUnit = 16, kLargestHead = 256;
constexpr auto kScales = {"q_scale", "k_scale", "v_scale"};

Tile read_scale(KernelBuilder& kernel, const std::string& name, bool is_given) {
  return is_given ? read(kernel.input(name, f32, {})) : full(f32, {}, 1);
}

Tile read_factor(KernelBuilder& kernel, const AttentionProblem& problem) {
  const Tile of_queries = read_scale(kernel, "q_scale", problem.q_scale);
  return of_queries * read_scale(kernel, "k_scale", problem.k_scale) * problem.scale;
}

/// The largest product must be the largest logit, and a sink divided by the factor must stay in range.
Tile can_wait(const Tile& factor) { return (factor > 0x1p-60) & (factor < 0x1p60); }

}  // namespace

std::vector<Setting> attention_settings() {
  using Kind = Setting::Kind;
  const std::vector<std::string> types = {"bf16", "f16", "e4m3", "e5m2"};
  return {{"scale", Kind::number, {}, "", "of the products; by default 1 / sqrt(D)"},
          {"window", Kind::integer, {}, "0", "a query sees keys fewer than so many places away; 0 for all"},
          {"out", Kind::choice, {"bf16", "f16", "f32"}, "", "by default q's type, or bf16 for 8-bit floats"},
          {"q", Kind::choice, types, "", "of generated queries"},
          {"kv", Kind::choice, types, "", "of generated keys and values; by default q's"},
          {"with", Kind::text, {}, "", "optional inputs to generate, as sinks,k_scale"}};
}

AttentionProblem attention_problem(const Call& call, int head_axis, int key_head_axis) {
  const std::vector<Scalar> types = {bf16, f16, Scalar::e4m3, Scalar::e5m2};
  const ArrayView &q = call.array("q", types), &k = call.array("k", types, 4), &v = call.array("v", types, 4);
  AttentionProblem problem{.q = q.type,
                           .k = k.type,
                           .v = v.type,
                           .out = call.settings.type_or("out", byte_size(q.type) == 1 ? bf16 : q.type),
                           .heads = q.shape[head_axis],
                           .key_size = q.shape.back(),
                           .value_size = v.shape.back(),
                           .window = call.settings.integer("window"),
                           .q_scale = call.has("q_scale"),
                           .k_scale = call.has("k_scale"),
                           .v_scale = call.has("v_scale")};
  if (q.type != k.type && byte_size(k.type) != 1)
    refuse("q is {} and k is {}; they must have one type, unless k has 8 bits", to_string(q.type),
           to_string(k.type));
  for (const std::int64_t size : {problem.key_size, problem.value_size}) {
    if (size % kHeadUnit != 0 || size == 0 || size > kLargestHead)
      refuse("a head has {} elements; it needs a multiple of {}, up to {}", size, kHeadUnit, kLargestHead);
  }
  call.require_shape("k", {k.shape[0], k.shape[1], k.shape[2], problem.key_size});
  call.require_shape("v", {k.shape[0], k.shape[1], k.shape[2], problem.value_size});
  const std::int64_t key_heads = k.shape[key_head_axis];
  if (key_heads == 0 || problem.heads == 0 || problem.heads % key_heads != 0)
    refuse("q has {} heads, which is no positive multiple of the {} of k", problem.heads, key_heads);
  problem.group = problem.heads / key_heads;
  if (problem.window < 0) refuse("window is {}; it must be positive, or 0 for none", problem.window);
  if (problem.window >= kLongestSequence) problem.window = 0;
  problem.scale = call.settings.has("scale") ? call.settings.number("scale")
                                             : 1 / std::sqrt(static_cast<double>(problem.key_size));
  if (call.has("sinks")) {
    problem.sinks = call.array("sinks", {bf16, f16, f32}).type;
    call.require_shape("sinks", {problem.heads});
  }
  for (const char* name : kScales) {
    if (call.has(name) &&
        std::ranges::any_of(call.array(name, {f32}).shape, [](auto size) { return size != 1; }))
      refuse("{} is {}; it must be one number, for the whole tensor", name, to_string(call[name].shape));
  }
  return problem;
}

void add_small_inputs(const Call& call, Arguments& tensors) {
  if (call.has("sinks")) tensors.emplace("sinks", call["sinks"]);
  for (const char* name : kScales) {
    if (call.has(name)) tensors.emplace(name, ArrayView{call[name].parts.front().data, f32, {}, {}});
  }
}

bool is_asked_for(const Call& call, const std::string& input) {
  return call.settings.has("with") &&
         ("," + call.settings.text("with") + ",").find("," + input + ",") != std::string::npos;
}

void add_small_examples(const Call& call, std::int64_t heads, std::vector<Example>& examples) {
  if (is_asked_for(call, "sinks")) examples.push_back({"sinks", tensor_like(f32, {heads})});
  for (const char* name : kScales) {
    if (is_asked_for(call, name)) examples.push_back({name, tensor_like(f32, {1})});
  }
  std::istringstream names(call.settings.has("with") ? call.settings.text("with") : "");
  for (std::string name; std::getline(names, name, ',');) {
    if (std::ranges::find(examples, name, &Example::name) == examples.end())
      refuse("`with` names {}, which is no input of this kernel", name);
  }
}

Tolerance attention_tolerance(const Call& /*call*/) { return {.relative = 0x1p-6, .of_largest = 0x1p-7}; }

Logits::Logits(KernelBuilder& kernel, const AttentionProblem& problem, const Index& head, bool are_changed)
    : are_changed_(are_changed),
      factor_(read_factor(kernel, problem)),
      waits_(are_changed ? full(Scalar::boolean, {}, 0) : can_wait(factor_)),
      value_scale_(read_scale(kernel, "v_scale", problem.v_scale)) {
  const Dim H("H");
  if (problem.sinks) sink_ = cast(read(kernel.input("sinks", *problem.sinks, {H}), {.at = {{H, head}}}), f32);
}

Tile Logits::scores(const Tile& products) const {
  return branch(waits_, [&] { return Tiles{products}; }, [&] { return Tiles{products * factor_}; }).front();
}

}  // namespace swell::kernels
