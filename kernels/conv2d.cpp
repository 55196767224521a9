// conv2d: a matrix product whose rows are a block of output pixels, and whose sum runs over a filter's taps
// and channels. x is [N, H, W, C], weight [K, R, S, C] and y [N, P, Q, K].
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "definition.h"
#include "gemm_schedule.h"

namespace swell::kernels {
namespace {

/// Along the height and the width.
using Pair = std::array<std::int64_t, 2>;
/// Along the batch, the height and the width.
using Triple = std::array<std::int64_t, 3>;

struct Geometry {
  Pair stride, padding, dilation, filter, output;
  std::int64_t images, channels, filters;
};

/// A tile's pixels, its filters, and the channels of one step.
struct Tiling {
  Triple block;
  std::int64_t filters, depth;

  std::int64_t pixels() const { return block[0] * block[1] * block[2]; }
};

Pair pair_of(const Settings& settings, const std::string& key, std::int64_t least) {
  constexpr std::int64_t kMost = 1 << 15;
  Pair pair{};
  for (std::size_t axis = 0; axis < pair.size(); ++axis) {
    pair[axis] = settings.integer_or(key + (axis == 0 ? "_h" : "_w"), settings.integer(key));
    if (pair[axis] < least || pair[axis] > kMost)
      refuse("conv2d's {} is {}, and must be from {} to {}", key, pair[axis], least, kMost);
  }
  return pair;
}

Geometry geometry_of(const Call& call) {
  const ArrayView& x = call.array("x", {bf16, f16}, 4);
  const Shape& weight = call.array("weight", {x.type}, 4).shape;
  call.require_shape("weight", {weight[0], weight[1], weight[2], x.shape[3]});
  Geometry geometry{.stride = pair_of(call.settings, "stride", 1),
                    .padding = pair_of(call.settings, "padding", 0),
                    .dilation = pair_of(call.settings, "dilation", 1),
                    .filter = {weight[1], weight[2]},
                    .images = x.shape[0],
                    .channels = x.shape[3],
                    .filters = weight[0]};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::int64_t reach = (geometry.filter[axis] - 1) * geometry.dilation[axis] + 1;
    const std::int64_t padded = x.shape[axis + 1] + 2 * geometry.padding[axis];
    if (geometry.filter[axis] == 0 || reach > padded) {
      refuse("conv2d's filter of {} taps spans {} pixels along the {}, where the padded image has {}",
             geometry.filter[axis], reach, axis == 0 ? "height" : "width", padded);
    }
    geometry.output[axis] = (padded - reach) / geometry.stride[axis] + 1;
  }
  return geometry;
}

Kernel conv2d_kernel(const Geometry& geometry, const Tiling& tiling, Scalar type, Scalar y_type,
                     std::optional<Scalar> bias_type) {
  const Dim N("N"), H("H"), W("W"), C("C"), K("K"), R("R"), S("S"), P("P"), Q("Q"), Pixel("pixel"),
      Sum("sum");
  KernelBuilder kernel("conv2d");
  const Tensor x = kernel.input("x", type, {N, H, W, C});
  const Tensor weight = kernel.input("weight", type, {K, R, S, C});
  const Tensor y = kernel.output("y", y_type, {N, P, Q, K});

  const auto [images, rows, columns] = tiling.block;
  const Index pixel = local_position(Pixel);
  const Index n = origin(N) + pixel / (rows * columns), p = origin(P) + pixel / columns % rows,
              q = origin(Q) + pixel % columns;
  // Each tap has whole steps. Channels past the end read as zero on both sides.
  const std::int64_t tap_length =
      std::max<std::int64_t>(1, tiles(geometry.channels, tiling.depth)) * tiling.depth;
  Tile total = iterate(Sum, zeros(f32, {Pixel, K}), [&](const Tile& acc) {
    const Index tap = position(Sum) / tap_length, c = position(Sum) % tap_length;
    const Index r = tap / geometry.filter[1], s = tap % geometry.filter[1];
    const Index h = p * geometry.stride[0] + r * geometry.dilation[0] - geometry.padding[0];
    const Index w = q * geometry.stride[1] + s * geometry.dilation[1] - geometry.padding[1];
    return mma(read(x, {.at = {{N, n}, {H, h}, {W, w}, {C, c}}}),
               read(weight, {.at = {{R, r}, {S, s}, {C, c}}}), acc);
  });
  if (bias_type) total = total + cast(read(kernel.input("bias", *bias_type, {K})), f32);
  write(y, cast(total, y_type), {.at = {{N, n}, {P, p}, {Q, q}}});
  return kernel.finish();
}

/// The block that takes the fewest rounds of the least work, and among those the widest.
Tiling choose_tiling(const Geometry& geometry, const std::string& target) {
  constexpr std::int64_t kLongestBox = 256, kTileCost = 48, kLargestBatch = 256;
  const bool is_amd = target.starts_with("gfx");
  const std::int64_t processors = is_amd ? 256 : 132, unit = is_amd ? 64 : 16, most = is_amd ? 128 : 256;
  const std::int64_t depth =
      std::clamp<std::int64_t>(std::bit_ceil<std::uint64_t>(geometry.channels), 16, 64);
  const std::int64_t filters = geometry.filters > 64 ? 128 : 64;
  // Batches share a tiling, and so a compiled kernel, up to the next power of two.
  const std::int64_t images =
      std::min<std::int64_t>(std::bit_ceil<std::uint64_t>(geometry.images), kLargestBatch);
  Tiling best{{1, 1, unit}, filters, depth};
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (std::int64_t columns = std::min(most, kLongestBox / std::min<std::int64_t>(geometry.stride[1], 8));
       columns > 0; --columns) {
    for (std::int64_t rows =
             std::min(most / columns, kLongestBox / std::min<std::int64_t>(geometry.stride[0], 8));
         rows > 0; --rows) {
      for (std::int64_t together = 1; together * rows * columns <= most; together *= 2) {
        const Tiling tiling{{together, rows, columns}, filters, depth};
        const std::int64_t count = tiles(images, together) * tiles(geometry.output[0], rows) *
                                   tiles(geometry.output[1], columns) * tiles(geometry.filters, filters);
        const std::int64_t cost =
            (tiles(count, processors) * processors * 8 + count) * (tiling.pixels() + kTileCost);
        if (tiling.pixels() % unit != 0 || cost >= least) continue;
        least = cost;
        best = tiling;
      }
    }
  }
  return best;
}

Schedule conv2d_schedule(const Tiling& tiling, const std::string& target, Scalar y_type) {
  constexpr std::int64_t kSharedBytes = std::int64_t{226} * 1024;
  const Dim N("N"), K("K"), P("P"), Q("Q"), Pixel("pixel"), Sum("sum");
  Schedule schedule;
  schedule.tile({{N, tiling.block[0]},
                 {P, tiling.block[1]},
                 {Q, tiling.block[2]},
                 {K, tiling.filters},
                 {Sum, tiling.depth}});
  if (target.starts_with("gfx"))
    return schedule.waves({{Pixel, 2}, {K, 2}})
        .stage({"x", "weight"}, {.ahead = 1})
        .interleave()
        .spread_over_dies();
  const std::int64_t step_bytes = (tiling.pixels() + tiling.filters) * tiling.depth * 2;
  // The output leaves in halves, where those are boxes of whole fragments.
  const auto* outermost = std::ranges::find_if(tiling.block, [](std::int64_t extent) { return extent > 1; });
  const int pieces = tiling.pixels() % 32 == 0 && *outermost % 2 == 0 ? 2 : 1;
  const std::int64_t room = kSharedBytes - tiling.pixels() * tiling.filters * byte_size(y_type) / pieces;
  const auto slots = static_cast<int>(std::clamp<std::int64_t>(room / step_bytes, 1, 8));
  return schedule.waves({{K, tiling.filters / 16}})
      .stage({"x", "weight"}, {.ahead = slots - 1, .by = Role::producer})
      .stage({"y"})
      .cut(Pixel, pieces)
      .overlap_products()
      .persistent();
}

NamedTensors outputs(const Call& call) {
  const Geometry geometry = geometry_of(call);
  if (call.has("bias")) {
    call.array("bias", {bf16, f16, f32}, 1);
    call.require_shape("bias", {geometry.filters});
  }
  return {{"y", tensor_like(call.settings.type_or("y", call["x"].parts[0].type),
                            {geometry.images, geometry.output[0], geometry.output[1], geometry.filters})}};
}

void plan(const Call& call, Plan& plan) {
  const Geometry geometry = geometry_of(call);
  Tiling tiling = choose_tiling(geometry, call.target);
  if (call.settings.has("block")) std::ranges::copy(call.settings.sizes("block", 3), tiling.block.begin());
  const Scalar y_type = call["y"].parts[0].type;
  const std::int64_t terms =
      geometry.filter[0] * geometry.filter[1] * tiles(geometry.channels, tiling.depth) * tiling.depth;
  plan.launch(
      conv2d_kernel(geometry, tiling, call["x"].parts[0].type, y_type,
                    call.has("bias") ? std::optional(call["bias"].parts[0].type) : std::nullopt),
      conv2d_schedule(tiling, call.target, y_type), call.tensors,
      {.dynamic = call.dynamic({Dim("N")}), .shape = {{Dim("pixel"), tiling.pixels()}, {Dim("sum"), terms}}});
}

std::vector<Setting> settings() {
  using Kind = Setting::Kind;
  std::vector<Setting> table;
  for (const auto& [key, fallback] : {std::pair("stride", "1"), {"padding", "0"}, {"dilation", "1"}}) {
    table.push_back({key, Kind::integer, {}, fallback, "along the height and the width"});
    table.push_back({std::string(key) + "_h", Kind::integer, {}, "", "along the height alone"});
    table.push_back({std::string(key) + "_w", Kind::integer, {}, "", "along the width alone"});
  }
  table.push_back({"x", Kind::choice, {"bf16", "f16"}, "bf16", "the type of made-up inputs"});
  table.push_back({"y", Kind::choice, {"bf16", "f16", "f32"}, "", "by default x's type"});
  table.push_back({"block", Kind::sizes, {}, "", "a tile's images, rows and columns"});
  return table;
}

/// Small whole numbers, so that every sum is exact.
std::vector<Example> examples(const Call& call, const Sizes& sizes) {
  const Scalar type = call.settings.type_or("x", bf16);
  const auto whole = [](std::int64_t /*element*/, std::uint64_t random) {
    return static_cast<double>(random % 15) - 7;
  };
  return {
      {"x", tensor_like(type, {sizes.at("N"), sizes.at("H"), sizes.at("W"), sizes.at("C")}), 1, whole},
      {"weight", tensor_like(type, {sizes.at("K"), sizes.at("R"), sizes.at("S"), sizes.at("C")}), 1, whole}};
}

std::vector<Case> cases(const std::string& /*target*/) {
  return {{{{"N", 3}, {"H", 7}, {"W", 6}, {"C", 72}, {"K", 40}, {"R", 3}, {"S", 2}},
           "padding=1 stride_h=2 dilation_w=2"},
          {{{"N", 1}, {"H", 9}, {"W", 9}, {"C", 3}, {"K", 5}, {"R", 2}, {"S", 2}}, "x=f16 y=f32"}};
}

Cost cost(const Call& call) {
  const Geometry geometry = geometry_of(call);
  double operations = 2;
  for (const std::int64_t size : call["y"].shape) operations *= static_cast<double>(size);
  return {operations * static_cast<double>(geometry.filter[0] * geometry.filter[1] * geometry.channels)};
}

}  // namespace

Definition conv2d_definition() {
  return {.name = "conv2d",
          .summary = "y[N, P, Q, K] = x[N, H, W, C] convolved with weight[K, R, S, C], plus bias[K]",
          .sizes = {{"N", 64, Size::Dynamic::always},
                    {"H", 56},
                    {"W", 56},
                    {"C", 128},
                    {"K", 128},
                    {"R", 3},
                    {"S", 3}},
          .settings = settings(),
          .inputs = {{"x"}, {"weight"}, {"bias", true}},
          .outputs = outputs,
          .plan = plan,
          .examples = examples,
          .cases = cases,
          .cost = cost};
}

}  // namespace swell::kernels
