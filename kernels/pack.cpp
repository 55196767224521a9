// A row-major matrix in another layout. docs/formats.md has the formulas.

#include "planning.h"
#include "quantize_kernel.h"
#include "rows.h"

namespace swell::kernels {
namespace {

constexpr int kLargestUnshiftedScale = 128, kLargestScale = 144, kSmallestShiftedScale = -5,
              kScaleOffset = 126;
constexpr int kFractionBits = 23, kBias = 127;

ArrayView as_bytes(ArrayView array) {
  array.type = u8;
  return array;
}

void plan_copy(Plan& plan, const ArrayView& from, const ArrayView& to) {
  const Dim I("I"), J("J");
  KernelBuilder kernel("copy");
  write(kernel.output("to", to.type, {I, J}), read(kernel.input("from", to.type, {I, J})));
  plan.launch(kernel.finish(), Schedule().tile({{I, 16}, {J, 256}}),
              {{"from", as_matrix(from, "x")}, {"to", as_matrix(to, "y")}}, {.dynamic = {I, J}});
}

void plan_data(Plan& plan, const ArrayView& from, const ArrayView& to, DataLayout layout) {
  constexpr int kRun = 16;
  const Dim M("M"), N("N"), G("G"), E("E");
  KernelBuilder kernel("pack");
  const Row row({kRun});
  const Tile bytes = read(kernel.input("x", u8, {M, N}), {.at = row.at(0)});
  data_of(kernel, row, u8, layout).fill(broadcast(bytes, row.dims()));
  JitOptions options{.dynamic = {M}, .shape = {{G, (from.shape[1] + kRun - 1) / kRun}, {E, kRun}}};
  if (layout == DataLayout::shuffled) options.dynamic.emplace_back("A");
  plan.launch(kernel.finish(), Schedule().tile({{M, 32}, {G, 8}}),
              {{"x", as_bytes(from)}, {"y", as_bytes(to)}}, options);
}

void plan_shuffled_scales(Plan& plan, const ArrayView& from, const ArrayView& to) {
  const Dim M("M"), G("G"), P("P");
  KernelBuilder kernel("pack_scales");
  const Tile bytes = read(kernel.input("x", u8, {M, G}));
  mx_scales_of(kernel, ScaleLayout::shuffled).fill(bytes);
  plan.launch(kernel.finish(), Schedule().tile({{M, 32}, {G, 32}}), {{"x", from}, {"y_scale", to}},
              {.dynamic = {M, P}});
}

/// sm90_native's factor for each row. It does not look whether a block that is too small is all zeros.
void plan_row_factors(Plan& plan, const ArrayView& scales, const ArrayView& factors, const ArrayView& unfit) {
  const Dim M("M"), G("G"), U("U");
  KernelBuilder kernel("row_factors");
  const Tensor bytes = kernel.input("scales", u8, {M, G});
  const Tiles range =
      iterate(G, {full(i32, {M}, 255), full(i32, {M}, kLargestUnshiftedScale)}, [&](const Tiles& so_far) {
        const Tile scale = cast(read(bytes), i32);
        return Tiles{minimum(so_far[0], min(scale, G)), maximum(so_far[1], max(scale, G))};
      });
  const Tile shift = range[1] - kLargestUnshiftedScale;
  write(kernel.output("factors", f32, {M}), bitcast((shift + kBias) << kFractionBits, f32));
  const Tile is_unfit = (range[1] > kLargestScale) | (range[0] - shift < kSmallestShiftedScale);
  atomic_add(kernel.output("unfit", i32, {U}), full(i32, {M}, 1), {.at = {{U, 0}}, .mask = is_unfit});
  plan.zero(unfit);
  plan.launch(kernel.finish(), Schedule().tile({{M, 8}, {G, 128}}),
              {{"scales", scales}, {"factors", factors}, {"unfit", unfit}}, {.dynamic = {M}});
}

Kernel chunks_kernel(bool is_shifted) {
  const Dim M("M"), C("C"), G("G"), A("A"), B("B"), L("L"), W("W"), J("J");
  KernelBuilder kernel("pack");
  const Tensor data = kernel.input("x", u8, {M, C}), scales = kernel.input("x_scale", u8, {M, G});
  const std::optional<Tensor> factors =
      is_shifted ? std::optional(kernel.input("factors", f32, {M})) : std::nullopt;
  const Tensor words = kernel.output("y", u32, {A, B, L, W});
  const Index line = position(J), word = position(W);
  Tile codes = zeros(u32, {A, B, J, W}), bytes = zeros(u32, {A, B, W});
  for (int slot = 0; slot < 4; ++slot) {
    const Index row = position(A) * 64 + line / 4 * 16 + slot % 2 * 8 + line % 4 * 2 + word / 16;
    const Index column = position(B) * 32 + word % 4 * 8 + slot / 2 * 4 + word % 16 / 4;
    const Tile pair = (cast(read(data, {.at = {{M, row}, {C, column}}}), u32) * 0x1001) & 0x000F000F;
    const auto field = [&](int mask, int shift) { return (pair & (mask * 0x10001)) << shift; };
    codes = codes | (slot < 3 ? field(8, 12 - 3 * slot) | field(7, 6 - 3 * slot)
                              : field(8, 10) | field(6, 9) | field(1, 14));

    const Index scale_row = position(A) * 64 + word / 8 * 16 + slot / 2 * 8 + word % 8,
                block = position(B) * 2 + slot % 2;
    Tile scale = cast(read(scales, {.at = {{M, scale_row}, {G, block}}}), u32);
    if (factors) {
      const Tile shift = (bitcast(read(*factors, {.at = {{M, scale_row}}}), u32) >> kFractionBits) - kBias;
      scale = select((scale_row < size(M)) & (block < size(G)), (scale + kScaleOffset - shift) & 0xFF, 0);
    }
    bytes = bytes | (scale << (8 * slot));
  }
  write(words, codes, {.at = {{L, line}}});
  write(words, bytes, {.at = {{L, 16}}});
  return kernel.finish();
}

NamedTensors outputs(const Call& call) {
  const TensorView& x = call["x"];
  if (!x.packing || x.packing->layout != DataLayout::row_major ||
      x.packing->scale_layout != ScaleLayout::row_major || byte_size(x.parts[0].type) != 1) {
    refuse("a device packs row-major matrices of the MX formats and of 8-bit floats; pack 'x' on the host");
  }
  Packing packing = *x.packing;
  packing.layout = parse_data_layout(call.settings.text("layout"));
  packing.scale_layout = parse_scale_layout(call.settings.text("scale_layout"));
  NamedTensors result = {{"y", tensor_like(packing, x.shape)}};
  if (packing.layout == DataLayout::sm90_native) result.emplace_back("unfit", tensor_like(i32, {1}));
  return result;
}

void plan(const Call& call, Plan& launches) {
  const TensorView x = as_matrix(call["x"], "x"), y = as_matrix(call["y"], "y");
  if (call.has("unfit")) plan_row_factors(launches, x.parts[1], y.parts[1], call["unfit"].parts[0]);
  plan_packing(launches, x, y);
}

}  // namespace

void plan_packing(Plan& plan, const TensorView& from, const TensorView& to) {
  const Packing& packing = *to.packing;
  if (packing.layout >= DataLayout::sm90_native) {
    const Dim M("M"), A("A"), B("B"), J("J");
    const bool is_shifted = packing.layout == DataLayout::sm90_native;
    Arguments tensors = {{"x", from.parts[0]}, {"x_scale", from.parts[1]}, {"y", to.parts[0]}};
    if (is_shifted) tensors.emplace("factors", to.parts[1]);
    return plan.launch(chunks_kernel(is_shifted), Schedule().tile({{A, 1}, {B, 4}}), tensors,
                       {.dynamic = {M, A}, .shape = {{J, 16}}});
  }
  zero_padded_parts(plan, to);
  if (packing.scale_layout == ScaleLayout::shuffled) {
    plan_shuffled_scales(plan, from.parts[1], to.parts[1]);
  } else if (to.parts.size() > 1) {
    plan_copy(plan, from.parts[1], to.parts[1]);
  }
  plan_data(plan, from.parts[0], to.parts[0], packing.layout);
}

void zero_padded_parts(Plan& plan, const TensorView& matrix) {
  const Packing& packing = *matrix.packing;
  const TensorView tight =
      tensor_like(Packing{.format = packing.format, .scaling = packing.scaling}, matrix.shape);
  for (std::size_t i = 0; i < matrix.parts.size(); ++i) {
    const ArrayView& part = matrix.parts[i];
    if (span_bytes({nullptr, part.type, part.shape}) != span_bytes(tight.parts[i])) plan.zero(part);
  }
}

Definition pack_definition() {
  using enum Setting::Kind;
  return {.name = "pack",
          .summary = "y[M,N] = the row-major matrix x in another layout",
          .sizes = {{"M", 4096, Size::Dynamic::always}, {"N", 4096}},
          .settings = {{"layout",
                        choice,
                        {"shuffled", "row_major", "k_major", "sm90_native", "sm90_native_wide"},
                        "shuffled"},
                       {"scale_layout", choice, {"row_major", "shuffled"}, "row_major"}},
          .inputs = {{"x"}},
          .outputs = outputs,
          .plan = plan,
          .examples =
              [](const Call&, const Sizes& sizes) {
                return std::vector<Example>{
                    {"x", tensor_like(Packing{Format::mxfp4}, {sizes.at("M"), sizes.at("N")})}};
              },
          .cases =
              [](const std::string&) {
                return std::vector<Case>{{{{"M", 5}, {"N", 96}}, "layout=sm90_native"}};
              }};
}

}  // namespace swell::kernels
