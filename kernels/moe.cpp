// A mixture of experts: route, sort, gather, two grouped products, and a weighted sum.

#include <algorithm>

#include "experts_product.h"
#include "experts_schedule.h"
#include "moe_kernels.h"

namespace swell::kernels {
namespace {

// The sum over a token's choices is unrolled.
constexpr std::int64_t kMostChoices = 64;

struct Layer {
  Stack gate_up, down;
  std::int64_t tokens, choices;
};

/// How many experts each token has, once the tensors that say so are checked.
std::int64_t checked_choices(const Call& call, std::int64_t experts) {
  if (call.has("logits") == call.has("indices") || call.has("indices") != call.has("weights"))
    refuse("moe takes either 'logits', or both 'indices' and 'weights'");
  Shape shape = call["x"].shape;
  const bool routes = call.has("logits"), is_set = call.settings.has("top_k");
  if (routes) {
    if (!is_set) refuse("with 'logits', moe needs the setting top_k: how many experts a token has");
    shape.back() = experts;
    call.array("logits", {bf16, f16, f32});
    call.require_shape("logits", shape);
  } else {
    if (call.settings.has("normalize")) refuse("normalize is for 'logits'; moe takes 'weights' as they are");
    shape.back() = call.array("indices", {i32, i64}, static_cast<int>(shape.size())).shape.back();
    if (is_set) shape.back() = call.settings.integer("top_k");
    call.array("weights", {bf16, f16, f32});
    call.require_shape("indices", shape);
    call.require_shape("weights", shape);
  }
  const std::int64_t choices = routes ? call.settings.integer("top_k") : shape.back();
  const std::int64_t most = routes ? std::min(experts, kMostChoices) : kMostChoices;
  if (choices < 1 || choices > most)
    refuse("a token has {} experts, and here can have 1 to {}", choices, most);
  return choices;
}

Layer layer_of(const Call& call) {
  const Stack gate_up = stack_of(call, "gate_up", "gate_up_bias", gating_of(call.settings));
  const Stack down = stack_of(call, "down", "down_bias", {});
  call.require_shape("down", {gate_up.experts, gate_up.depth, gate_up.columns()});
  const Shape x = as_matrix(call.array("x", {bf16}), "x").shape;
  if (x[1] != gate_up.depth) refuse("'x' has {} features, and the experts take {}", x[1], gate_up.depth);
  return {gate_up, down, x[0], checked_choices(call, gate_up.experts)};
}

NamedTensors outputs(const Call& call) {
  layer_of(call);
  return {{"y", tensor_like(call.settings.type_or("y", bf16), call["x"].shape)}};
}

/// Each token's indices and weights: the caller's, or those that a first launch finds.
std::pair<TensorView, TensorView> route(const Call& call, Plan& plan, const Layer& layer) {
  if (!call.has("logits"))
    return {as_matrix(call["indices"], "indices"), as_matrix(call["weights"], "weights")};
  const Dim T("T"), E("E"), J("J");
  const ArrayView indices = plan.temporary(i32, {layer.tokens, layer.choices}),
                  weights = plan.temporary(f32, indices.shape);
  const std::int64_t experts = whole_tile(layer.gate_up.experts);
  plan.launch(
      route_kernel(call["logits"].parts[0].type,
                   !call.settings.has("normalize") || call.settings.is_on("normalize")),
      Schedule()
          .tile({{T, std::max<std::int64_t>(1, 256 / experts)}, {E, experts}, {J, whole_tile(layer.choices)}})
          .waves({{T, 1}}),
      {{"logits", as_matrix(call["logits"], "logits")}, {"indices", indices}, {"weights", weights}},
      {.dynamic = {T}});
  return {indices, weights};
}

struct Sorted {
  /// As in moe_kernels.h.
  ArrayView rows, x;
  BlockList blocks;
};

/// Two launches that put the tokens in their experts' order.
Sorted sort_tokens(const Call& call, Plan& plan, const Layer& layer, const TensorView& indices) {
  const Dim T("T"), R("R"), E("E"), H("H"), S("S");
  const std::int64_t count = layer.tokens * layer.choices, experts = layer.gate_up.experts;
  const std::int64_t block_rows =
      std::min(choose_block_rows(call, layer.gate_up, count, bf16),
               choose_block_rows(call, layer.down, count, call["y"].parts[0].type));
  const Sorted sorted{plan.temporary(i32, indices.shape), plan.temporary(bf16, {count, layer.gate_up.depth}),
                      make_block_list(plan, count, experts, block_rows)};
  const ArrayView tokens = plan.temporary(i32, {count}), offsets = plan.temporary(i32, {experts});
  // A thread holds all the choices of its tokens.
  const std::int64_t step = layer.tokens <= 64 ? 64 : layer.tokens <= 512 || layer.choices > 8 ? 512 : 2048;
  plan.launch(sort_kernel(indices.parts[0].type, layer.choices),
              Schedule().tile({{E, 1}, {T, step}}).waves({{T, step == 64 ? 1 : 16}}),
              {{"indices", indices}, {"rows", sorted.rows}, {"tokens", tokens}, {"offsets", offsets}},
              {.dynamic = {T, R}});
  plan.launch(gather_kernel(block_rows),
              Schedule().tile({{S, 1}, {E, whole_tile(experts)}, {R, block_rows <= 16 ? 16 : 32}, {H, 256}}),
              {{"x", as_matrix(call["x"], "x")},
               {"tokens", tokens},
               {"offsets", offsets},
               {"blocks", sorted.blocks.array},
               {"sorted", sorted.x}},
              {.dynamic = {T, R, S}});
  return sorted;
}

void plan(const Call& call, Plan& plan) {
  const Dim T("T"), R("R"), H("H");
  const Layer layer = layer_of(call);
  const auto [indices, weights] = route(call, plan, layer);
  const Sorted sorted = sort_tokens(call, plan, layer, indices);

  const ArrayView hidden = plan.temporary(bf16, {sorted.x.shape[0], layer.gate_up.columns()});
  launch_product(call, plan, sorted.blocks, sorted.x, layer.gate_up, hidden);
  plan.mark_main();
  // The sorted tokens are no longer needed.
  const Scalar type = call["y"].parts[0].type;
  const ArrayView results = type == bf16 ? sorted.x : plan.temporary(type, sorted.x.shape);
  launch_product(call, plan, sorted.blocks, hidden, layer.down, results);

  plan.launch(
      combine_kernel(indices.parts[0].type, weights.parts[0].type, type, layer.choices, layer.down.experts),
      Schedule().tile({{T, 1}, {H, 1024}}),
      {{"indices", indices},
       {"weights", weights},
       {"rows", sorted.rows},
       {"results", results},
       {"y", as_matrix(call["y"], "y")}},
      {.dynamic = {T, R}});
}

std::vector<Example> examples(const Call& call, const Sizes& sizes) {
  const std::int64_t tokens = sizes.at("T"), experts = sizes.at("E"), features = sizes.at("H"),
                     hidden = sizes.at("I");
  std::vector<Example> all = {{"x", tensor_like(bf16, {tokens, features})}};
  if (call.settings.has("top_k")) {
    all.push_back({"logits", tensor_like(f32, {tokens, experts})});
  } else {
    const Shape shape = {tokens, sizes.at("J")};
    const auto any = [=](std::int64_t, std::uint64_t random) {
      return static_cast<double>(random % std::max<std::int64_t>(experts, 1));
    };
    all.insert(all.end(), {{.name = "indices", .like = tensor_like(i32, shape), .element = any},
                           {"weights", tensor_like(f32, shape)}});
  }
  add_example_stack(call, all, "gate_up", "gate_up_bias", {experts, 2 * hidden, features});
  add_example_stack(call, all, "down", "down_bias", {experts, features, hidden});
  return all;
}

std::vector<Case> cases(const std::string& /*target*/) {
  return {{{{"T", 5}, {"E", 3}, {"H", 64}, {"I", 32}}, "top_k=2 activation=clamped bias=on"},
          {{{"T", 3}, {"E", 2}, {"H", 48}, {"I", 64}, {"J", 3}}, "w=e4m3"}};
}

}  // namespace

Definition moe_definition() {
  std::vector<Setting> settings = expert_settings({"silu", "clamped"});
  settings.insert(settings.begin(),
                  {{"top_k", Setting::Kind::integer, {}, "", "how many of its logits a token takes"},
                   {"normalize",
                    Setting::Kind::choice,
                    {"off", "on"},
                    "",
                    "whether their weights add up to 1; on unless set"}});
  return {.name = "moe",
          .summary = "y[T,H] = the weighted sum of J gated experts of width I, out of E, for each token",
          .sizes = {{"T", 1024, Size::Dynamic::always}, {"E", 32}, {"H", 2880}, {"I", 2880}, {"J", 4}},
          .settings = settings,
          .inputs = {{"x"},
                     {"gate_up"},
                     {"down"},
                     {"logits", true},
                     {"indices", true},
                     {"weights", true},
                     {"gate_up_bias", true},
                     {"down_bias", true}},
          .outputs = outputs,
          .plan = plan,
          .examples = examples,
          .cases = cases,
          .tolerance = [](const Call&) { return Tolerance{.relative = 0x1p-6, .of_largest = 0x1p-7}; },
          .cost =
              [](const Call& call) {
                const Layer layer = layer_of(call);
                return product_cost(call, layer.tokens * layer.choices, {"gate_up", "down"});
              },
          .pack = pack_stack};
}

}  // namespace swell::kernels
