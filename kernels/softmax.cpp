#include <bit>
#include <limits>

#include "definition.h"

namespace swell::kernels {
namespace {

NamedTensors outputs(const Call& call) {
  const ArrayView& x = call.array("x", {bf16, f16, f32});
  return {{"y", tensor_like(x.type, x.shape)}};
}

void plan(const Call& call, Plan& plan) {
  constexpr double kNever = -std::numeric_limits<double>::infinity();
  const Dim M("M"), N("N");
  const Scalar type = call["x"].parts[0].type;
  KernelBuilder kernel("softmax");
  const Tensor x = kernel.input("x", type, {M, N}), y = kernel.output("y", type, {M, N});
  const auto row = [&] { return cast(read(x), f32); };
  const Tile peak =
      iterate(N, full(f32, {M}, kNever), [&](const Tile& so_far) { return maximum(so_far, max(row(), N)); });
  const Tile total =
      iterate(N, zeros(f32, {M}), [&](const Tile& so_far) { return so_far + sum(exp(row() - peak), N); });
  iterate(N, [&] { write(y, cast(exp(row() - peak) / total, type)); });
  plan.launch(kernel.finish(), Schedule().tile({{M, 1}, {N, 2048}}),
              {{"x", as_matrix(call["x"], "x")}, {"y", as_matrix(call["y"], "y")}},
              {.dynamic = call.dynamic({M, N})});
}

}  // namespace

Definition softmax_definition() {
  return {.name = "softmax",
          .summary = "y[M,N] = exp(x) / its sum along N",
          .sizes = {{"M", 4096, Size::Dynamic::always}, {"N", 4096, Size::Dynamic::on_request}},
          .settings = {{.key = "x", .choices = {"bf16", "f16", "f32"}, .help = "of generated data"}},
          .inputs = {{"x"}},
          .outputs = outputs,
          .plan = plan,
          .examples =
              [](const Call& call, const Sizes& sizes) {
                return std::vector<Example>{
                    {"x", tensor_like(call.settings.type_or("x", bf16), {sizes.at("M"), sizes.at("N")})}};
              },
          .cases = [](const std::string&) { return std::vector<Case>{{{{"M", 3}, {"N", 100}}, "x=f16"}}; },
          .tolerance = [](const Call&) { return Tolerance{.relative = 0x1p-7, .of_largest = 0x1p-20}; }};
}

}  // namespace swell::kernels
