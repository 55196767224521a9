// y[r] = x[r] * w[e]^T + bias[e], perhaps gated, where e is the expert among whose rows r lies.

#include "experts_product.h"
#include "experts_schedule.h"

namespace swell::kernels {
namespace {

NamedTensors outputs(const Call& call) {
  const Stack stack = stack_of(call, "w", "bias", gating_of(call.settings));
  const std::int64_t rows = call.array("x", {bf16}, 2).shape[0];
  call.require_shape("x", {rows, stack.depth});
  call.array("offsets", {i32});
  call.require_shape("offsets", {stack.experts});
  return {{"y", tensor_like(call.settings.type_or("y", bf16), {rows, stack.columns()})}};
}

/// Lists the blocks, and gives zeros to the rows that no expert has.
Kernel list_kernel(Scalar type, std::int64_t block_rows) {
  const Dim S("S"), R("R"), N("N");
  KernelBuilder kernel("list_blocks");
  const Tensor y = kernel.output("y", type, {R, N});
  const Index end = list_block(kernel, block_rows, origin(S) >= 0).second, own = origin(S) * block_rows;
  iterate(Span(R, max(own, end), own + block_rows),
          [&] { iterate(N, [&] { write(y, zeros(type, {R, N})); }); });
  return kernel.finish();
}

void plan(const Call& call, Plan& plan) {
  const Dim S("S"), E("E"), R("R"), N("N");
  const Stack stack = stack_of(call, "w", "bias", gating_of(call.settings));
  const ArrayView &x = call["x"].parts[0], &y = call["y"].parts[0];
  const BlockList blocks =
      make_block_list(plan, x.shape[0], stack.experts, choose_block_rows(call, stack, x.shape[0], y.type));
  plan.launch(list_kernel(y.type, blocks.block_rows),
              Schedule().tile({{S, 1}, {E, whole_tile(stack.experts)}, {R, 1}, {N, 512}}).waves({{N, 1}}),
              {{"offsets", call["offsets"]}, {"blocks", blocks.array}, {"y", y}}, {.dynamic = {S, R}});
  launch_product(call, plan, blocks, x, stack, y);
}

std::vector<Example> examples(const Call& call, const Sizes& sizes) {
  const std::int64_t rows = sizes.at("M"), experts = sizes.at("E");
  const bool is_even = call.settings.text("groups") == "even";
  // Uneven groups grow with their number, from next to nothing to twice the mean.
  const auto offset = [=](std::int64_t expert, std::uint64_t) {
    const std::int64_t even = rows * (expert + 1) / experts;
    return static_cast<double>(is_even ? even : even * (expert + 1) / experts);
  };
  std::vector<Example> all = {{"x", tensor_like(bf16, {rows, sizes.at("K")})},
                              {.name = "offsets", .like = tensor_like(i32, {experts}), .element = offset}};
  add_example_stack(call, all, "w", "bias", {experts, sizes.at("N"), sizes.at("K")});
  return all;
}

std::vector<Case> cases(const std::string& /*target*/) {
  return {{{{"M", 21}, {"E", 6}, {"N", 64}, {"K", 96}}, "groups=uneven bias=on"},
          {{{"M", 70}, {"E", 2}, {"N", 40}, {"K", 72}}, "w=bf16 activation=silu y=f32"}};
}

}  // namespace

Definition grouped_gemm_definition() {
  std::vector<Setting> settings = expert_settings({"none", "silu", "clamped"});
  settings.push_back({"groups", Setting::Kind::choice, {"even", "uneven"}, "even", "of generated offsets"});
  return {.name = "grouped_gemm",
          .summary = "y[M,N] = x[M,K] * w[E,N,K]^T, each run of rows with its own expert",
          .sizes = {{"M", 4096, Size::Dynamic::always}, {"E", 32}, {"N", 5760}, {"K", 2880}},
          .settings = settings,
          .inputs = {{"x"}, {"w"}, {"offsets"}, {"bias", true}},
          .outputs = outputs,
          .plan = plan,
          .examples = examples,
          .cases = cases,
          .tolerance = [](const Call&) { return Tolerance{.relative = 0x1p-6, .of_largest = 0x1p-9}; },
          .cost = [](const Call& call) { return product_cost(call, call["x"].shape[0], {"w"}); },
          .pack = pack_stack};
}

}  // namespace swell::kernels
