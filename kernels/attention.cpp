#include "swell/attention.h"

#include <algorithm>
#include <array>

#include "attention_kernel.h"

namespace swell::kernels {
namespace {

// With so many queries for each key, it pays to widen 8-bit keys and values once and not in every workgroup.
constexpr std::int64_t kQueriesWorthWidening = 512;

bool has_heads_first(const Call& call) { return call.settings.text("layout") == "bhsd"; }

/// Turns the call's order of axes into [B, H, S, D], and back.
Shape in_order(const Call& call, Shape axes) {
  if (!has_heads_first(call)) std::swap(axes[1], axes[2]);
  return axes;
}

ArrayView heads_first(const Call& call, const std::string& name) {
  const ArrayView& array = call[name].parts.front();
  return {array.data, array.type, in_order(call, array.shape), in_order(call, array.strides)};
}

/// The bias without the axes along which it is repeated. It notes the others in `body`.
ArrayView own_bias(const Call& call, const Shape& scores, AttentionBody& body) {
  const ArrayView& bias = call.array("bias", {bf16, f16, f32});
  constexpr std::array kDims = {"B", "H", "M", "N"};
  ArrayView own{bias.data, bias.type};
  for (std::size_t axis = 0; axis < bias.shape.size(); ++axis) {
    const std::size_t place = axis + scores.size() - bias.shape.size();
    if (place >= scores.size() || (bias.shape[axis] != 1 && bias.shape[axis] != scores[place]))
      refuse("bias is {}, which does not broadcast to the scores' {}", to_string(bias.shape),
             to_string(scores));
    if (bias.shape[axis] == 1 || bias.strides[axis] == 0) continue;
    own.shape.push_back(bias.shape[axis]);
    own.strides.push_back(bias.strides[axis]);
    body.bias_dims.emplace_back(kDims.at(place));
  }
  body.bias = bias.type;
  return own;
}

/// Checks the inputs, and gives them as the kernel takes them.
Arguments inputs_of(const Call& call, AttentionBody& body) {
  call.array("q", {bf16, f16, Scalar::e4m3, Scalar::e5m2}, 4);
  const int head_axis = has_heads_first(call) ? 1 : 2;
  body = {attention_problem(call, head_axis, head_axis), call.settings.is_on("causal"), call.has("q_lengths"),
          call.has("k_lengths")};
  Arguments tensors;
  for (const char* name : {"q", "k", "v"}) tensors.emplace(name, heads_first(call, name));
  const Shape q = tensors.at("q").shape, k = tensors.at("k").shape;
  if (q[0] != k[0]) refuse("q has a batch of {} and k of {}", q[0], k[0]);
  if (std::max(q[2], k[2]) > kLongestSequence)
    refuse("a sequence has {} places; the most is {}", std::max(q[2], k[2]), kLongestSequence);
  for (const char* name : {"q_lengths", "k_lengths"}) {
    if (!call.has(name)) continue;
    call.require_shape(name, {q[0]});
    tensors.emplace(name, call.array(name, {i32}));
  }
  if (call.has("bias")) tensors.emplace("bias", own_bias(call, {q[0], q[1], q[2], k[2]}, body));
  add_small_inputs(call, tensors);
  return tensors;
}

NamedTensors outputs(const Call& call) {
  AttentionBody body;
  inputs_of(call, body);
  Shape shape = call["q"].shape;
  shape.back() = body.value_size;
  return {{"o", tensor_like(body.out, shape)}};
}

/// Plans a copy of an 8-bit tensor in `type`, which holds its numbers exactly, and puts that in its place.
void widen(Plan& plan, TensorView& tensor, Scalar type) {
  const Dim B("B"), H("H"), N("N"), D("D");
  KernelBuilder kernel("attention_widen");
  const Tensor narrow = kernel.input("narrow", tensor.parts.front().type, {B, H, N, D});
  write(kernel.output("wide", type, {B, H, N, D}), cast(read(narrow), type));
  const ArrayView wide = plan.temporary(type, tensor.shape);
  plan.launch(kernel.finish(), Schedule().tile({{B, 1}, {H, 1}, {N, 64}}),
              {{"narrow", tensor}, {"wide", wide}}, {.dynamic = {B, N}});
  tensor = wide;
}

void plan_attention(const Call& call, Plan& plan, const ScoreFunction& score) {
  AttentionBody body;
  Arguments tensors = inputs_of(call, body);
  tensors.emplace("o", heads_first(call, "o"));
  const Shape q = tensors.at("q").shape;
  if (call.target == "sm_90a" && q[2] * body.group >= kQueriesWorthWidening) {
    if (byte_size(body.k) < byte_size(body.q)) widen(plan, tensors.at("k"), body.k = body.q);
    if (byte_size(body.v) == 1) widen(plan, tensors.at("v"), body.v = body.weights());
  }
  const AttentionTile tile = attention_tile(call, body, q[2]);
  body.score = score;
  body.keys_per_step = tile.keys;
  Schedule schedule = attention_schedule(call.target, body, tile, q);
  // Rows of a bias can then be staged, or read in words.
  if (body.bias && tensors.at("k").shape[2] % 8 == 0) schedule.assume(Dim("N") % 8 == 0);
  plan.launch(attention_kernel(body), schedule, tensors, {.dynamic = {Dim("B"), Dim("M"), Dim("N")}});
}

Example random_below(const std::string& name, const Shape& shape, std::int64_t limit) {
  const auto draw = [limit](std::int64_t, std::uint64_t random) {
    return static_cast<double>(random % limit);
  };
  return {name, tensor_like(i32, shape), 1, draw};
}

std::vector<Example> examples(const Call& call, const Sizes& sizes) {
  const std::int64_t b = sizes.at("B"), h = sizes.at("H"), m = sizes.at("M"), n = sizes.at("N"),
                     d = sizes.at("D");
  const Scalar q = call.settings.type_or("q", bf16), kv = call.settings.type_or("kv", q);
  const TensorView keys = tensor_like(kv, in_order(call, {b, sizes.at("HK"), n, d}));
  std::vector<Example> made = {{"q", tensor_like(q, in_order(call, {b, h, m, d}))}, {"k", keys}, {"v", keys}};
  if (is_asked_for(call, "bias")) made.push_back({"bias", tensor_like(bf16, {1, h, m, n})});
  if (is_asked_for(call, "q_lengths")) made.push_back(random_below("q_lengths", {b}, m + 1));
  if (is_asked_for(call, "k_lengths")) made.push_back(random_below("k_lengths", {b}, n + 1));
  add_small_examples(call, h, made);
  return made;
}

std::vector<Case> cases(const std::string& /*target*/) {
  const auto sizes = [](std::int64_t m, std::int64_t n) {
    return Sizes{{"B", 1}, {"H", 2}, {"HK", 1}, {"M", m}, {"N", n}, {"D", 64}};
  };
  return {{sizes(70, 270), "causal=on with=sinks"},
          {sizes(20, 72), "q=f16 layout=bshd window=30 with=bias,q_lengths,k_lengths"},
          {sizes(9, 40), "q=e4m3 with=q_scale,k_scale,v_scale"}};
}

/// Counts the keys that each query sees, as if no lengths were given.
Cost cost(const Call& call) {
  AttentionBody body;
  const Arguments tensors = inputs_of(call, body);
  const Shape& q = tensors.at("q").shape;
  const std::int64_t keys = tensors.at("k").shape[2],
                     reach = body.window == 0 ? 2 * kLongestSequence : body.window;
  std::int64_t pairs = 0;
  for (std::int64_t own = keys - q[2]; own < keys; ++own) {
    const std::int64_t end = std::min(own + (body.causal ? 1 : reach), keys);
    pairs += std::max<std::int64_t>(0, end - std::max<std::int64_t>(0, own - reach + 1));
  }
  return {2.0 * static_cast<double>(pairs) *
          static_cast<double>(q[0] * q[1] * (body.key_size + body.value_size))};
}

Definition definition_with(const ScoreFunction& score) {
  constexpr auto kAlways = Size::Dynamic::always;
  std::vector<Setting> settings = {
      {"causal", Setting::Kind::choice, {"off", "on"}, "off", "a query sees no later key"},
      {"layout", Setting::Kind::choice, {"bhsd", "bshd"}, "bhsd", "the order of the axes of q, k, v and o"},
      {"tile", Setting::Kind::sizes, {}, "", "queries x keys"}};
  std::ranges::copy(attention_settings(), std::back_inserter(settings));
  return {
      .name = "attention",
      .summary = "o[B,H,M,D] = softmax(scale q[B,H,M,D] k[B,HK,N,D]^T + bias) v[B,HK,N,D]",
      .sizes =
          {{"B", 4, kAlways}, {"H", 16}, {"HK", 16}, {"M", 4096, kAlways}, {"N", 4096, kAlways}, {"D", 128}},
      .settings = settings,
      .inputs = {{"q"},
                 {"k"},
                 {"v"},
                 {"bias", true},
                 {"sinks", true},
                 {"q_lengths", true},
                 {"k_lengths", true},
                 {"q_scale", true},
                 {"k_scale", true},
                 {"v_scale", true}},
      .outputs = outputs,
      .plan = [score](const Call& call, Plan& plan) { plan_attention(call, plan, score); },
      .examples = examples,
      .cases = cases,
      .tolerance = attention_tolerance,
      .cost = cost};
}

}  // namespace

Definition attention_definition() { return definition_with({}); }

}  // namespace swell::kernels

namespace swell {

Operator attention_with(const ScoreFunction& score, const Device& device,
                        const std::vector<std::string>& settings) {
  return {device, kernels::definition_with(score), settings};
}

}  // namespace swell
