#include <algorithm>
#include <bit>
#include <numeric>

#include "paged_attention_kernel.h"

namespace swell::kernels {
namespace {

constexpr std::int64_t kMostParts = 64, kFewestKeysInPart = 256, kKeyUnit = 16, kMostKeysInStep = 256;

PagedBody body_of(const Call& call) {
  const Shape& q = call.array("q", {bf16, f16, Scalar::e4m3, Scalar::e5m2}, 3).shape;
  call.require_shape("lengths", {q[0]});
  call.array("lengths", {i32});
  const std::int64_t pages = call.array("page_table", {i32}, 2).shape[1];
  call.require_shape("page_table", {q[0], pages});
  PagedBody body{attention_problem(call, 1, 2), call["k"].shape[1]};
  if (body.page == 0 || pages * body.page > kLongestSequence)
    refuse("a sequence has {} pages of {} keys; a page needs a key, and the most in all is {}", pages,
           body.page, kLongestSequence);
  return body;
}

NamedTensors outputs(const Call& call) {
  const PagedBody body = body_of(call);
  return {{"o", tensor_like(body.out, {call["q"].shape[0], body.heads, body.value_size})}};
}

std::int64_t keys_per_step(const Call& call, const PagedBody& body) {
  // A larger step would take so many registers that a processor holds only one workgroup.
  const std::int64_t sizes = body.key_size + body.value_size, most = sizes <= 128   ? 64
                                                                     : sizes <= 256 ? 32
                                                                                    : 16;
  const std::int64_t keys =
      call.settings.integer_or("step", body.page % kKeyUnit == 0 ? std::gcd(body.page, most) : most);
  if (keys % kKeyUnit != 0 || keys <= 0 || keys > kMostKeysInStep)
    refuse("step is {}; it must be a multiple of {}, up to {}", keys, kKeyUnit, kMostKeysInStep);
  return keys;
}

/// Enough to fill the chip, by the most keys that the page table has room for: the lengths are on the device.
std::int64_t parts(const Call& call, const PagedBody& body) {
  const Shape& table = call["page_table"].shape;
  const std::int64_t room = table[1] * body.page;
  const std::int64_t keys = body.window == 0 ? room : std::min(room, body.window);
  const std::int64_t workgroups = table[0] * body.heads / body.group;
  // An H100 is kept busy by one round that nearly fills it, or by so many that the last does not matter.
  const auto is_enough = [&](std::int64_t count) {
    return call.target == "sm_90a" ? (count >= 200 && count <= 264) || count >= 1024 : count >= 2048;
  };
  std::int64_t chosen = 1;
  while (chosen < kMostParts && !is_enough(workgroups * chosen) && 2 * chosen * kFewestKeysInPart <= keys)
    chosen *= 2;
  chosen = call.settings.integer_or("parts", chosen);
  if (chosen < 1 || chosen > kMostParts) refuse("parts is {}; it must be from 1 to {}", chosen, kMostParts);
  return chosen;
}

/// A product has more rows than a key head has queries. Those cost no time, since memory sets the pace.
Schedule schedule_for(const std::string& target, const PagedBody& body) {
  const Dim B("B"), HK("HK"), G("G"), N("N"), X("X");
  Schedule schedule = Schedule().tile({{B, 1}, {HK, 1}, {N, body.keys_per_step}});
  if (body.parts > 1) schedule.tile({{X, 1}});
  if (target != "sm_90a") return schedule.tile({{G, 16}}).waves({{G, 1}}).stage({"k", "v"}, {.ahead = 1});
  const std::int64_t step_bytes = body.keys_per_step * (body.key_size + body.value_size) * 2;
  const int slots = step_bytes <= 4096 ? 8 : step_bytes <= 16384 ? 4 : 2;
  // Workgroups that start under the kernel before land unevenly, which costs long ones more than it saves.
  return schedule.tile({{G, 64}})
      .waves({{G, 4}})
      .stage({"q"}, {.by = Role::producer})
      .stage({"k", "v"}, {.ahead = slots - 1, .by = Role::producer})
      .defer_products(byte_size(body.k) == 2 && byte_size(body.v) == 2)
      .dependent_launch(body.parts > 1);
}

void plan(const Call& call, Plan& plan) {
  const Dim B("B"), H("H"), G("G"), N("N"), P("P"), L("L"), X("X");
  PagedBody body = body_of(call);
  body.keys_per_step = keys_per_step(call, body);
  body.parts = parts(call, body);
  Arguments tensors, written = {{"o", call["o"]}};
  for (const char* name : {"q", "k", "v", "page_table", "lengths"}) tensors.emplace(name, call[name]);
  add_small_inputs(call, tensors);
  if (body.parts > 1) {
    const std::int64_t batch = call["q"].shape[0];
    written = {{"peaks", plan.temporary(f32, {batch, body.heads, body.parts})},
               {"totals", plan.temporary(f32, {batch, body.heads, body.parts})},
               {"sums", plan.temporary(f32, {batch, body.heads, body.parts, body.value_size})}};
  }
  tensors.insert(written.begin(), written.end());
  plan.launch(paged_attention_kernel(body), schedule_for(call.target, body), tensors,
              {.dynamic = {B, P, L}, .shape = {{G, body.group}, {N, kLongestSequence}}});
  plan.mark_main();
  if (body.parts == 1) return;
  written.emplace("o", call["o"]);
  const auto whole = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(body.parts)));
  plan.launch(paged_attention_join_kernel(body),
              Schedule().tile({{B, 1}, {H, 1}, {X, whole}}).dependent_launch(), written, {.dynamic = {B}});
}

/// Each sequence has N keys, in pages of its own that lie all over the cache.
std::vector<Example> examples(const Call& call, const Sizes& sizes) {
  const std::int64_t b = sizes.at("B"), h = sizes.at("H"), n = sizes.at("N"), d = sizes.at("D");
  const std::int64_t page = std::max<std::int64_t>(1, sizes.at("S")), each = (n + page - 1) / page,
                     pages = b * each;
  const Scalar q = call.settings.type_or("q", bf16);
  const TensorView cache =
      tensor_like(call.settings.type_or("kv", q), {pages, sizes.at("S"), sizes.at("HK"), d});
  constexpr std::int64_t kPrime = 1000003;
  const auto scattered = [=](std::int64_t number, std::uint64_t) {
    return static_cast<double>(number * kPrime % pages);
  };
  std::vector<Example> made = {{"q", tensor_like(q, {b, h, d})},
                               {"k", cache},
                               {"v", cache},
                               {"page_table", tensor_like(i32, {b, each}), 1, scattered},
                               {"lengths", tensor_like(i32, {b}), 1,
                                [n](std::int64_t, std::uint64_t) { return static_cast<double>(n); }}};
  add_small_examples(call, h, made);
  return made;
}

std::vector<Case> cases(const std::string& /*target*/) {
  const auto sizes = [](std::int64_t n, std::int64_t page) {
    return Sizes{{"B", 1}, {"H", 4}, {"HK", 2}, {"N", n}, {"S", page}, {"D", 64}};
  };
  return {{sizes(70, 16), "parts=2 with=sinks"},
          {sizes(100, 64), "q=f16 window=50"},
          {sizes(40, 8), "kv=e4m3 with=k_scale,v_scale"}};
}

/// As if every sequence filled its pages.
Cost cost(const Call& call) {
  const PagedBody body = body_of(call);
  const Shape& table = call["page_table"].shape;
  const std::int64_t room = table[1] * body.page,
                     keys = table[0] * (body.window == 0 ? room : std::min(room, body.window));
  return {2.0 * static_cast<double>(keys * body.heads * (body.key_size + body.value_size)),
          keys * body.heads / body.group *
              (body.key_size * byte_size(body.k) + body.value_size * byte_size(body.v))};
}

}  // namespace

Definition paged_attention_definition() {
  constexpr auto kAlways = Size::Dynamic::always;
  std::vector<Setting> settings = {
      {"parts", Setting::Kind::integer, {}, "", "workgroups that share a sequence's keys"},
      {"step", Setting::Kind::integer, {}, "", "keys that a workgroup takes at once"}};
  std::ranges::copy(attention_settings(), std::back_inserter(settings));
  return {.name = "paged_attention",
          .summary = "o[B,H,D] = attention of q[B,H,D] to N keys each, in pages k, v[P,S,HK,D]",
          .sizes = {{"B", 32, kAlways}, {"H", 32}, {"HK", 8}, {"N", 8192, kAlways}, {"S", 64}, {"D", 128}},
          .settings = settings,
          .inputs = {{"q"},
                     {"k"},
                     {"v"},
                     {"page_table"},
                     {"lengths"},
                     {"sinks", true},
                     {"q_scale", true},
                     {"k_scale", true},
                     {"v_scale", true}},
          .outputs = outputs,
          .plan = plan,
          .examples = examples,
          .cases = cases,
          .tolerance = attention_tolerance,
          .cost = cost};
}

}  // namespace swell::kernels
