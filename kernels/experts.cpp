#include "experts.h"

#include <algorithm>
#include <cmath>

#include "gemm_operands.h"

namespace swell::kernels {
namespace {

// All experts' counts are one tile.
constexpr std::int64_t kMostExperts = 4096;

Packing checked_packing(const Call& call, const std::string& name) {
  const TensorView& weights = call[name];
  const auto formats = {Format::bf16, Format::e4m3, Format::e5m2, Format::e4m3fnuz};
  const auto* plain = std::ranges::find(formats, weights.parts[0].type, storage_type);
  if (!weights.packing && plain != formats.end()) return {*plain};
  if (weights.packing && weights.packing->format != Format::f16 && weights.packing->format != Format::f32)
    return *weights.packing;
  refuse("'{}' is {}, and experts are bf16, 8-bit floats, mxfp8 or mxfp4; convert or quantize it", name,
         to_string(weights.parts[0].type));
}

}  // namespace

Stack stack_of(const Call& call, const std::string& name, const std::string& bias, const Gating& gating) {
  const Shape& shape = call[name].shape;
  if (shape.size() != 3 || shape[0] < 1 || shape[0] > kMostExperts) {
    refuse("'{}' must be a stack [experts, rows, columns] of 1 to {} experts, but has the shape {}", name,
           kMostExperts, to_string(shape));
  }
  if (gating.is_gated() && shape[1] % 2 != 0)
    refuse("each expert of '{}' has {} rows, and a gated activation takes them in pairs", name, shape[1]);
  Stack stack{call[name], checked_packing(call, name), {}, gating, shape[0], shape[1], shape[2]};
  if (call.has(bias)) {
    stack.bias = call.array(bias, {bf16, f16, f32});
    call.require_shape(bias, {shape[0], shape[1]});
  }
  return stack;
}

std::vector<Setting> expert_settings(const std::vector<std::string>& activations) {
  using Kind = Setting::Kind;
  return {{"activation", Kind::choice, activations, activations.front(), "what joins gate and up rows"},
          {"gates",
           Kind::choice,
           {"first", "interleaved"},
           "",
           "where gate rows are; by default interleaved if clamped"},
          {"alpha", Kind::number, {}, "1.702", "the slope of the clamped activation's sigmoid"},
          {"limit", Kind::number, {}, "7", "where it clamps"},
          {"y", Kind::choice, {"bf16", "f32"}, "bf16", "the result's type"},
          {"tile", Kind::sizes, {}, "", "tokens x weights' rows x depth"},
          {"waves", Kind::sizes, {}, "", "along the same three"},
          {"stages", Kind::integer, {}, "", "steps in flight"},
          {"w",
           Kind::choice,
           {"mxfp4", "mxfp8", "e4m3", "e5m2", "e4m3fnuz", "bf16"},
           "mxfp4",
           "of generated experts"},
          {"scales",
           Kind::choice,
           {"none", "tensor", "row", "row_block128", "block128"},
           "row",
           "of generated 8-bit floats"},
          {"bias", Kind::choice, {"off", "on"}, "off", "whether generated experts have one"}};
}

Gating gating_of(const Settings& settings) {
  using enum Gating::Activation;
  const std::string& name = settings.text("activation");
  const Gating::Activation activation = name == "silu" ? silu : name == "clamped" ? clamped : none;
  if (activation == none && settings.has("gates"))
    refuse("gates is set, but there is no activation; set that to silu or clamped");
  if (activation != clamped && (settings.number("alpha") != 1.702 || settings.number("limit") != 7))
    refuse("alpha or limit is set, but the activation is {}; only clamped has them", name);
  if (settings.number("limit") < 0) refuse("limit is {}, and must not be negative", settings.text("limit"));
  return {activation, settings.has("gates") ? settings.text("gates") == "interleaved" : activation == clamped,
          settings.number("alpha"), settings.number("limit")};
}

void add_example_stack(const Call& call, std::vector<Example>& examples, const std::string& name,
                       const std::string& bias, const Shape& shape) {
  const Packing packing = packing_for(b_settings({.b = parse_format(call.settings.text("w")),
                                                  .scales = parse_scaling(call.settings.text("scales"))}),
                                      call.target);
  // So that results are as large as the tokens.
  const double spread = 1 / std::sqrt(static_cast<double>(std::max<std::int64_t>(shape.back(), 1)));
  examples.push_back({name,
                      packing.format == Format::bf16 ? tensor_like(bf16, shape) : tensor_like(packing, shape),
                      spread});
  if (call.settings.is_on("bias")) examples.push_back({bias, tensor_like(bf16, {shape[0], shape[1]})});
}

Cost product_cost(const Call& call, std::int64_t rows, const std::vector<std::string>& stacks) {
  Cost cost;
  for (const std::string& name : stacks)
    cost.operations +=
        2 * static_cast<double>(rows) * static_cast<double>(call[name].shape[1] * call[name].shape[2]);
  return cost;
}

PackedMatrix pack_stack(const Call& call, const std::string& /*input*/, const PackedMatrix& matrix) {
  return pack_gemm_b(matrix, call.target);
}

}  // namespace swell::kernels
