// Rotary position embeddings. Each head of each token is a row.

#include <limits>

#include "rows.h"

namespace swell::kernels {
namespace {

/// The row of the tables for each token. One that they lack stays outside them.
Index table_row(KernelBuilder& kernel, const Call& call, const Index& token) {
  const Dim T("T"), L("L");
  // The tables are then cut to the length of a sequence.
  if (!call.has("positions")) return Index(cast(token, i32) % size(L));
  const Tile given =
      read(kernel.input("positions", call["positions"].parts[0].type, {T}), {.at = {{T, token}}});
  return Index(given.type() == i32 ? given : cast(minimum(maximum(given, -1), cast(size(L), i64)), i32));
}

Row::Values rope(KernelBuilder& kernel, const Row& row, const Call& call) {
  const Dim T("T"), H("H"), N("N"), L("L"), F("F");
  const std::int64_t heads = std::max<std::int64_t>(call["x"].shape.end()[-2], 1),
                     pairs = call["cos"].shape[1];
  const Tensor x = kernel.input("x", call["x"].parts[0].type, {T, H, N});
  const Tensor cosines = kernel.input("cos", call["cos"].parts[0].type, {L, F});
  const Tensor sines = kernel.input("sin", call["sin"].parts[0].type, {L, F});
  const Index token = position(Dim("M")) / heads, head = position(Dim("M")) % heads;
  const Index place = table_row(kernel, call, token);
  return [=, is_interleaved = call.settings.is_on("interleaved")](int phase) {
    const Index column = row.column(phase);
    const Index is_second = is_interleaved ? column % 2 : column / pairs % 2;
    const auto element = [&](const Index& at) {
      return cast(read(x, {.at = {{T, token}, {H, head}, {N, at}}}), f32);
    };
    const auto table = [&](const Tensor& tensor) {
      return cast(read(tensor, {.at = {{L, place}, {F, (is_interleaved ? column / 2 : column) % pairs}}}),
                  f32);
    };
    const Tile own = element(column),
               other = element(column + (1 - 2 * is_second) * (is_interleaved ? 1 : pairs));
    const Tile cosine =
        select((place >= 0) & (place < size(L)), table(cosines), std::numeric_limits<double>::quiet_NaN());
    const Tile turned = own * cosine + other * select(is_second == 0, -table(sines), table(sines));
    return select(column < 2 * pairs, turned, own);
  };
}

NamedTensors outputs(const Call& call) {
  NamedTensors result = row_outputs(call);
  const Shape& x = call["x"].shape;
  if (x.size() < 3) refuse("'x' must be [..., tokens, heads, head size], but has the shape {}", to_string(x));
  const Shape& table = call.array("cos", {f32, bf16, f16}, 2).shape;
  call.array("sin", {f32, bf16, f16});
  call.require_shape("sin", table);
  if (table[1] == 0 || 2 * table[1] > x.back())
    refuse("'cos' has {} columns, one for each pair, and a head of {} has from 1 to {} pairs", table[1],
           x.back(), x.back() / 2);
  if (call.has("positions")) {
    call.array("positions", {i32, i64});
    call.require_shape("positions", {x.begin(), x.end() - 2});
  } else if (table[0] < x.end()[-3]) {
    refuse("'cos' has {} rows, too few for {} tokens; lengthen it, or give 'positions'", table[0],
           x.end()[-3]);
  }
  return result;
}

void plan(const Call& call, Plan& launches) {
  const ArrayView& x = call["x"].parts[0];
  std::int64_t tokens = 1;
  for (std::size_t axis = 0; axis + 2 < x.shape.size(); ++axis) tokens *= x.shape[axis];
  Arguments inputs = {{"x", reshaped(x, {tokens, x.shape.end()[-2], x.shape.back()}, "x")}};
  for (const std::string name : {"cos", "sin"})
    inputs.emplace(
        name, call.has("positions") ? call[name] : narrowed(call[name].parts[0], 0, 0, x.shape.end()[-3]));
  if (call.has("positions"))
    inputs.emplace("positions", reshaped(call["positions"].parts[0], {tokens}, "positions"));
  const auto body = [&](KernelBuilder& kernel, const Row& row) { return rope(kernel, row, call); };
  plan_rows(call, launches, {"rope", body, inputs, false, {Dim("T"), Dim("L")}});
}

std::vector<Example> examples(const Call& call, const Sizes& sizes) {
  const std::int64_t tokens = sizes.at("T");
  const TensorView table = tensor_like(f32, {tokens, sizes.at("D") / 2});
  return {
      row_example(call, "x", {tokens, sizes.at("H"), sizes.at("D")}),
      {"cos", table},
      {"sin", table},
      {.name = "positions",
       .like = tensor_like(i32, {tokens}),
       .element = [=](std::int64_t, std::uint64_t random) { return static_cast<double>(random % tokens); }}};
}

}  // namespace

Definition rope_definition() {
  return on_rows(
      {.name = "rope",
       .summary = "y[T,H,D] = x with each pair of columns turned by cos and sin [positions[T], pair]",
       .sizes = {{"T", 4096, Size::Dynamic::always}, {"H", 32}, {"D", 128}},
       .settings =
           {{"interleaved", Setting::Kind::choice, {"off", "on"}, "off", "pairs are neighbours, not halves"}},
       .inputs = {{"x"}, {"cos"}, {"sin"}, {"positions", true}},
       .outputs = outputs,
       .plan = plan,
       .examples = examples,
       .cases = [](const std::string&) {
         return std::vector<Case>{{{{"T", 5}, {"H", 3}, {"D", 64}}, "x=f16"},
                                  {{{"T", 3}, {"H", 2}, {"D", 40}}, "interleaved=on format=e4m3"}};
       }});
}

}  // namespace swell::kernels
