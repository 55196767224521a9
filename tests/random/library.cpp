// Calls of the library, which chooses its own schedules.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/matrices.h"
#include "common/numbers.h"
#include "data.h"

namespace swell::test {
namespace {

using Settings = std::vector<std::string>;

/// What a user may set of gemm's schedule.
Settings random_schedule_settings(Dice& dice, bool is_amd, bool sums_exactly) {
  const Dice::Part part(dice);
  Settings settings;
  const auto maybe = [&](const std::string& key, const Settings& values) {
    const Dice::Part setting(dice, key);
    if (dice.one_in(4)) settings.push_back(key + "=" + dice.pick(values));
  };
  maybe("schedule", {"simple", "double_buffer", "ping_pong", is_amd ? "asymmetric" : "producer_consumer",
                     is_amd ? "four_wave" : "producer_consumer"});
  maybe("tile", {"64x64x128", "64x128x64", "128x64x128", "32x64x256", "16x128x128"});
  maybe("stages", {"2", "3", "4"});
  maybe("split_k", {"2", "3", "5"});
  maybe("reduce",
        {"ordered", "stream", sums_exactly ? "atomic" : "stream", is_amd ? "ordered" : "cluster", "fill"});
  maybe("batch_invariant", {"off", "on"});
  if (is_amd) maybe("instruction", {"16x16", "32x32"});
  return settings;
}

}  // namespace

Trial random_gemm_call(Dice& dice, const std::string& device) {
  const auto [a, b] = random_formats(dice);
  const Sizes sizes = random_sizes(dice, device, 160, 512, is_mx(a) || is_mx(b) ? 32 : 1);
  const auto type = dice.pick<Scalar>({f32, bf16, f16});
  const bool is_amd = device.starts_with("sim:gfx"), is_fast = dice.one_in(4);
  Settings settings = dice.one_in(2) ? random_schedule_settings(dice, is_amd, type == f32) : Settings();
  Trial trial{.may_refuse = !settings.empty()};
  settings.insert(settings.end(), {"tuning=none", fmt::format("a={}", to_string(a))});
  if (is_fast) settings.emplace_back("accumulate=fast");
  if (dice.one_in(3)) settings.push_back("dynamic=" + dice.pick<std::string>({"M,N,K", "N", "K"}));

  const int seed = dice.below(1000);
  // The short sums of two MX formats are exact only if one has a single scale.
  PackedMatrix rows =
      random_matrix(random_packing(dice, a, false), shape_of(sizes, "MK"), seed, is_fast && is_mx(b) ? 1 : 3);
  PackedMatrix weights = random_matrix(random_packing(dice, b, true), shape_of(sizes, "NK"), seed + 2);
  if (dice.one_in(2)) {
    const std::string target = is_amd ? device.substr(device.find(':') + 1) : "sm_90a";
    rows = pack_gemm_a(rows, target, parse_gemm_settings(settings));
    weights = pack_gemm_b(weights, target, parse_gemm_settings(settings));
  }
  trial.tensors = {{"a", as_input("MK", rows)},
                   {"b", as_input("NK", weights)},
                   {"c", as_output("MN", poisoned(type, shape_of(sizes, "MN")))}};
  if (dice.one_in(4))
    trial.tensors["bias"] =
        as_input("N", small_numbers(dice.pick<Scalar>({f32, bf16}), {sizes.at('N')}, seed));
  trial.describe = [=] { return fmt::format("gemm {}", fmt::join(settings, " ")); };
  trial.prepare = [=](const Device& on, const Arguments& arguments, bool is_reference) {
    const Gemm gemm(on, parse_gemm_settings(is_reference ? Settings{"tuning=none"} : settings));
    gemm.variant(arguments);
    return [=] { gemm.run(arguments); };
  };
  return trial;
}

Trial random_quantize_call(Dice& dice, const std::string& device) {
  using enum Format;
  Packing packing =
      random_packing(dice, dice.pick<Format>({e4m3, e5m2, e4m3fnuz, mxfp8, mxfp4, mxfp4}), true);
  if (!Quantizer::supports(packing)) packing.layout = DataLayout::sm90_native_wide;
  Settings settings = {fmt::format("format={}", to_string(packing.format)),
                       fmt::format("layout={}", to_string(packing.layout))};
  if (is_mx(packing.format)) {
    settings.push_back(fmt::format("scale_layout={}", to_string(packing.scale_layout)));
    settings.push_back("scale_rule=" + dice.pick<std::string>({"floor", "rceil", "even"}));
  } else {
    settings.push_back(fmt::format("scaling={}", to_string(packing.scaling)));
  }
  const Shape shape = shape_of(random_sizes(dice, device, 72, 416, is_mx(packing.format) ? 32 : 1), "MK");
  const auto type = dice.pick<Scalar>({Scalar::f32, Scalar::bf16, Scalar::f16});
  const int seed = dice.below(1000);
  const Array x = dice.one_in(3) ? random_bytes(type, shape, seed) : integers(type, shape, seed, -900, 900);

  Stored y{.dims = "MK", .shape = shape, .packing = packing, .is_output = true};
  for (const ArrayView& part : tensor_like(packing, shape).parts)
    y.parts.push_back(poisoned(part.type, part.shape));
  return {[=] { return fmt::format("quantize {}", fmt::join(settings, " ")); },
          {{"x", as_input("MK", x)}, {"y", y}},
          [=](const Device& on, const Arguments& arguments, bool) {
            const Operator quantize(on, "quantize", settings);
            quantize.variants(arguments);
            return [=] { quantize.run(arguments); };
          }};
}

}  // namespace swell::test
