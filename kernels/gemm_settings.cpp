// The text of gemm's settings.

#include <algorithm>
#include <charconv>
#include <functional>
#include <sstream>

#include "refuse.h"
#include "swell/gemm.h"
#include "swell/spelling.h"

namespace swell {
namespace {

using kernels::refuse;
using Words = std::vector<std::string>;

/// A key, and how its value goes into the settings.
struct Key {
  std::string name;
  /// The values that it takes; or if `is_free`, an example of one.
  Words values;
  /// Says whether it could read the value.
  std::function<bool(GemmSettings&, const std::string&)> store;
  bool is_free = false;
};

Words split_at(const std::string& text, char separator) {
  Words pieces;
  std::istringstream stream(text + separator);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.push_back(piece);
  return pieces;
}

std::string joined(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + word;
  return text;
}

std::optional<int> positive_number(const std::string& text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 1) return std::nullopt;
  return number;
}

/// "2x4" or "2x4x1", with at least `fewest` numbers. A missing third is 1.
std::optional<std::array<std::int64_t, 3>> triple(const std::string& text, std::size_t fewest) {
  const Words pieces = split_sizes(text);
  std::array<std::int64_t, 3> numbers = {1, 1, 1};
  if (pieces.size() < fewest || pieces.size() > numbers.size()) return std::nullopt;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const std::optional<int> number = positive_number(pieces[i]);
    if (!number) return std::nullopt;
    numbers.at(i) = *number;
  }
  return numbers;
}

std::optional<std::string> dim_named(const std::string& typed) {
  return match_choice(typed, {"M", "N", "K"});
}

Words list_of(const std::string& text) { return text == "none" ? Words() : split_at(text, ','); }

bool store_dynamic(GemmSettings& settings, const std::string& text) {
  std::vector<Dim>& dims = settings.dynamic.emplace();
  for (const std::string& item : list_of(text)) {
    const std::optional<std::string> name = dim_named(item);
    if (!name) return false;
    dims.emplace_back(*name);
  }
  return true;
}

bool store_assume(GemmSettings& settings, const std::string& text) {
  std::vector<Assumption>& assumptions = settings.assume.emplace();
  for (const std::string& item : list_of(text)) {
    const Words sides = split_at(item.ends_with("==0") ? item.substr(0, item.size() - 3) : item, '%');
    const std::optional<int> divisor = positive_number(sides.back());
    const std::optional<std::string> name = dim_named(sides.front());
    if (sides.size() != 2 || !name || !divisor) return false;
    assumptions.push_back(Dim(*name) % *divisor == 0);
  }
  return true;
}

/// Stores what `read` makes of a value. An empty optional means that it could not read it.
template <class Field, class Read>
auto into(Field GemmSettings::* field, Read read) {
  return [field, read = std::move(read)](GemmSettings& settings, const std::string& text) {
    settings.*field = read(text);
    return std::optional(settings.*field).has_value();
  };
}

const std::vector<Key>& keys() {
  static const std::vector<Key> kKeys = [] {
    using S = GemmSettings;
    const Words formats = {"bf16", "f16", "e4m3", "e5m2", "e4m3fnuz", "mxfp8", "mxfp4"};
    const Words scalings = {"none", "tensor", "row", "block128"};
    // In the order of GemmLayout.
    const Words layouts = {"native", "row_major", "shuffled", "k_major"};
    const Words scale_layouts(layouts.begin(), layouts.end() - 1);
    const auto layout = [layouts](const std::string& text) {
      return static_cast<GemmLayout>(std::ranges::find(layouts, text) - layouts.begin());
    };
    const auto accumulation = [](const std::string& text) {
      return text == "fast" ? Accumulate::fast : text == "exact" ? Accumulate::exact : Accumulate::precise;
    };
    const auto is_on = [](const std::string& text) { return text == "on"; };
    const auto same = [](const std::string& text) { return text; };
    const auto scalar = [](const std::string& text) { return storage_type(parse_format(text)); };
    // In the order of Reduction.
    const Words reductions = {"ordered", "atomic", "stream", "cluster", "fill"};
    const auto reduction = [reductions](const std::string& text) {
      return static_cast<Reduction>(std::ranges::find(reductions, text) - reductions.begin());
    };
    return std::vector<Key>{
        {"a", formats, into(&S::a, parse_format)},
        {"b", formats, into(&S::b, parse_format)},
        {"c", {"bf16", "f16", "f32"}, into(&S::c, scalar)},
        {"scales", scalings, into(&S::scales, parse_scaling)},
        {"a_scales", scalings, into(&S::a_scales, parse_scaling)},
        {"b_scales", scalings, into(&S::b_scales, parse_scaling)},
        {"b_layout", layouts, into(&S::b_layout, layout)},
        {"scale_layout", scale_layouts, into(&S::scale_layout, layout)},
        {"a_scale_layout", scale_layouts, into(&S::a_scale_layout, layout)},
        {"b_scale_layout", scale_layouts, into(&S::b_scale_layout, layout)},
        {"tile", {"MxNxK, as 128x128x64"}, into(&S::tile, [](auto& text) { return triple(text, 3); }), true},
        {"waves",
         {"MxN or MxNxK, as 1x8"},
         into(&S::waves, [](auto& text) { return triple(text, 2); }),
         true},
        {"schedule",
         {"simple", "double_buffer", "ping_pong", "asymmetric", "four_wave", "producer_consumer"},
         into(&S::schedule, same)},
        {"stages", {"a positive number"}, into(&S::stages, positive_number), true},
        {"instruction",
         {"16x16", "32x32"},
         into(&S::instruction, [](auto& text) { return std::stoi(text); })},
        {"split_k", {"a positive number"}, into(&S::split_k, positive_number), true},
        {"reduce", reductions, into(&S::reduce, reduction)},
        {"accumulate", {"precise", "fast", "exact"}, into(&S::accumulate, accumulation)},
        {"assume", {"none, or as M%32,N%32,K%256"}, store_assume, true},
        {"dynamic", {"none, or some of M,N,K"}, store_dynamic, true},
        {"batch_invariant", {"off", "on"}, into(&S::batch_invariant, is_on)},
        {"dependent_launch", {"off", "on"}, into(&S::dependent_launch, is_on)},
        {"tuning", {"a file, or none"}, into(&S::tuning, same), true},
        {"coalesce", {"on", "off"}, into(&S::coalesce, is_on)},
        {"linearize", {"on", "off"}, into(&S::linearize, is_on)},
    };
  }();
  return kKeys;
}

const Key& find_key(const std::string& typed) {
  Words names;
  for (const Key& key : keys()) names.push_back(key.name);
  if (const std::optional<std::string> name = match_choice(typed, names))
    return *std::ranges::find(keys(), *name, &Key::name);
  refuse("unknown setting '{}'; gemm's settings are {}{}", typed, joined(names),
         suggest_choice(typed, names));
}

}  // namespace

GemmSettings parse_gemm_settings(const std::vector<std::string>& assignments) {
  GemmSettings settings;
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) refuse("the setting '{}' has no value; write KEY=VALUE", assignment);
    const Key& key = find_key(std::string(trimmed(assignment.substr(0, equals))));
    std::string typed(trimmed(assignment.substr(equals + 1)));
    // A file's name keeps its spaces.
    if (key.name != "tuning") std::erase(typed, ' ');
    const Words choices = key.is_free ? Words{"none"} : key.values;
    const std::optional<std::string> choice = match_choice(typed, choices);
    if (!(key.is_free || choice) || !key.store(settings, choice.value_or(typed))) {
      refuse("bad setting {}={}; {} takes {}{}", key.name, typed, key.name, joined(key.values),
             key.is_free ? "" : suggest_choice(typed, choices));
    }
  }
  return settings;
}

std::vector<std::string> describe_gemm_settings() {
  Words lines;
  for (const Key& key : keys()) lines.push_back(key.name + ": " + joined(key.values));
  return lines;
}

}  // namespace swell
