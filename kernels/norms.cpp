// rms_norm, layer_norm and softmax.

#include <limits>
#include <numbers>

#include "rows.h"

namespace swell::kernels {
namespace {

/// The inputs of a kernel: "x" as a matrix, and the vectors along N that the call has.
Arguments inputs_of(const Call& call) {
  Arguments inputs = call.tensors;
  inputs.erase("y");
  inputs.at("x") = as_matrix(call["x"], "x");
  return inputs;
}

Row::Values input(KernelBuilder& kernel, const Row& row, const Call& call, const std::string& name) {
  const Dim M("M"), N("N");
  return row.values_of(
      kernel.input(name, call[name].parts[0].type, name == "x" ? std::vector{M, N} : std::vector{N}));
}

/// Divides by the root of the mean square, and applies the weight and the bias that the call has.
Row::Values normalized(KernelBuilder& kernel, const Row& row, const Call& call, const Row::Values& x) {
  const Tile squares = row.sum([&](int phase) { return x(phase) * x(phase); });
  const Tile factor = rsqrt(squares / cast(size(Dim("N")), f32) + call.settings.number("eps"));
  const Row::Values weight = call.has("weight") ? input(kernel, row, call, "weight") : nullptr;
  const Row::Values bias = call.has("bias") ? input(kernel, row, call, "bias") : nullptr;
  return [=](int phase) {
    const Tile y = x(phase) * factor;
    if (weight && bias) return fma(y, weight(phase), bias(phase));
    return weight ? y * weight(phase) : bias ? y + bias(phase) : y;
  };
}

Row::Values rms_norm(KernelBuilder& kernel, const Row& row, const Call& call) {
  return normalized(kernel, row, call, input(kernel, row, call, "x"));
}

Row::Values layer_norm(KernelBuilder& kernel, const Row& row, const Call& call) {
  const Dim M("M"), N("N");
  const Scalar type = call["x"].parts[0].type;
  const Tensor tensor = kernel.input("x", type, {M, N});
  Row::Values x = row.values_of(tensor);
  // A sum of bf16 numbers that are close is exact. Wider ones would lose the spread to a large mean.
  if (type != bf16) {
    const Tile first = cast(read(tensor, {.at = {{N, 0}}}), f32);
    x = [whole = x, first](int phase) { return whole(phase) - first; };
  }
  const Tile mean = row.sum(x) / cast(size(N), f32);
  return normalized(kernel, row, call, [=](int phase) { return x(phase) - mean; });
}

Tile decayed(const Tile& value, const Tile& peak) {
  return exp2_normal((value - peak) * std::numbers::log2e);
}

/// The largest number and the sum of the weights, in one walk: each step scales down the sum so far.
Tiles running_peak_and_sum(const Row& row, const Row::Values& x) {
  const Dim M("M");
  const Row step({row.shape().group, row.shape().phases});
  // A finite start keeps steps of only -inf from giving NaN.
  const Tiles start = {full(f32, {M}, std::numeric_limits<float>::lowest()), zeros(f32, {M})};
  return iterate(row.dims()[1], start, [&](const Tiles& so_far) {
    const Row::Values own = step.kept(x);
    const Tile peak = maximum(so_far[0], step.max(own));
    const Tile sum = step.sum([&](int phase) { return decayed(own(phase), peak); });
    return Tiles{peak, so_far[1] * decayed(so_far[0], peak) + sum};
  });
}

Row::Values softmax(KernelBuilder& kernel, const Row& row, const Call& call) {
  const Dim M("M"), N("N");
  const Tensor tensor = kernel.input("x", call["x"].parts[0].type, {M, N});
  const Row::Values x = row.values_of(tensor);
  // The first walk goes from the row's end, so that the second starts on what is still in the cache.
  const Row::Values backward = [=](int /*phase*/) {
    const Index start = max(size(N) - origin(N) - tile_size(N), 0);
    return cast(read(tensor, {.at = {{N, start + local_position(N)}}}), f32);
  };
  const Tiles found = row.shape().walks ? running_peak_and_sum(row, row.shape().group == 0 ? backward : x)
                                        : Tiles{row.max(x)};
  const Row::Values weights = row.kept([=](int phase) { return decayed(x(phase), found[0]); });
  const Tile factor = 1 / (row.shape().walks ? found[1] : row.sum(weights));
  return [=](int phase) { return weights(phase) * factor; };
}

using Body = Row::Values (*)(KernelBuilder&, const Row&, const Call&);

/// Its inputs are x and then optional vectors along N.
Definition with_body(Definition definition, Body body) {
  definition.outputs = [inputs = definition.inputs](const Call& call) {
    NamedTensors outputs = row_outputs(call);
    for (const Input& vector : inputs) {
      if (!vector.is_optional || !call.has(vector.name)) continue;
      call.array(vector.name, {bf16, f16, f32});
      call.require_shape(vector.name, {call["x"].shape.back()});
    }
    if (call.settings.has("eps") && call.settings.number("eps") < 0)
      refuse("eps is {}, and must not be negative", call.settings.text("eps"));
    return outputs;
  };
  definition.plan = [name = definition.name, body](const Call& call, Plan& plan) {
    plan_rows(call, plan,
              {name, [&](KernelBuilder& kernel, const Row& row) { return body(kernel, row, call); },
               inputs_of(call)});
  };
  definition.examples = [inputs = definition.inputs](const Call& call, const Sizes& sizes) {
    std::vector<Example> examples;
    examples.reserve(inputs.size());
    for (const Input& each : inputs)
      examples.push_back(row_example(
          call, each.name, each.is_optional ? Shape{sizes.at("N")} : Shape{sizes.at("M"), sizes.at("N")}));
    return examples;
  };
  definition.cases = [](const std::string&) {
    return std::vector<Case>{{{{"M", 3}, {"N", 1000}}, "x=f16"},
                             {{{"M", 5}, {"N", 96}}, "format=mxfp8 tile=2x64"}};
  };
  return on_rows(std::move(definition));
}

}  // namespace

Definition rms_norm_definition() {
  return with_body({.name = "rms_norm",
                    .summary = "y[M,N] = x / sqrt(mean(x^2) + eps) * weight[N]",
                    .settings = {{.key = "eps", .kind = Setting::Kind::number, .fallback = "1e-6"}},
                    .inputs = {{"x"}, {"weight", true}}},
                   rms_norm);
}

Definition layer_norm_definition() {
  return with_body({.name = "layer_norm",
                    .summary = "y[M,N] = (x - mean(x)) / sqrt(variance(x) + eps) * weight[N] + bias[N]",
                    .settings = {{.key = "eps", .kind = Setting::Kind::number, .fallback = "1e-5"}},
                    .inputs = {{"x"}, {"weight", true}, {"bias", true}}},
                   layer_norm);
}

Definition softmax_definition() {
  return with_body({.name = "softmax",
                    .summary = "y[M,N] = exp(x) / sum(exp(x))",
                    .sizes = {{"M", 4096, Size::Dynamic::always}, {"N", 4096, Size::Dynamic::on_request}},
                    .inputs = {{"x"}}},
                   softmax);
}

}  // namespace swell::kernels
