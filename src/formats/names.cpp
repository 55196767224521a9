// The spellings of formats, layouts and scale rules, in settings and in files.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "support/error.h"
#include "swell/format.h"
#include "swell/quantize.h"
#include "swell/spelling.h"

namespace swell {
namespace {

// Each in the order of its enumerators.
constexpr auto kFormats =
    std::to_array<std::string_view>({"bf16", "f16", "f32", "mxfp4", "e4m3", "e5m2", "e4m3fnuz", "mxfp8"});
constexpr std::array kStorageTypes = {Scalar::bf16, Scalar::f16,  Scalar::f32,      Scalar::u8,
                                      Scalar::e4m3, Scalar::e5m2, Scalar::e4m3fnuz, Scalar::e4m3};
constexpr auto kScalings =
    std::to_array<std::string_view>({"none", "tensor", "row", "row_block128", "block128"});
constexpr auto kDataLayouts = std::to_array<std::string_view>(
    {"row_major", "shuffled", "k_major", "sm90_native", "sm90_native_wide", "sm90_native_fp8"});
constexpr auto kScaleLayouts = std::to_array<std::string_view>({"row_major", "shuffled"});
constexpr auto kScaleRules = std::to_array<std::string_view>({"floor", "rceil", "even"});

template <class Enum>
Enum parse(std::string_view what, std::span<const std::string_view> names, std::string_view name) {
  if (const auto found = std::ranges::find(names, name); found != names.end())
    return static_cast<Enum>(found - names.begin());
  const std::vector<std::string> choices(names.begin(), names.end());
  if (const std::optional<std::string> meant = match_choice(name, choices))
    return parse<Enum>(what, names, *meant);
  fail("unknown {} '{}'; the choices are {}{}", what, name, fmt::format("{}", fmt::join(names, ", ")),
       suggest_choice(name, choices));
}

}  // namespace

std::string_view to_string(Format format) { return kFormats.at(static_cast<int>(format)); }
std::string_view to_string(DataLayout layout) { return kDataLayouts.at(static_cast<int>(layout)); }
std::string_view to_string(ScaleLayout layout) { return kScaleLayouts.at(static_cast<int>(layout)); }
std::string_view to_string(Scaling scaling) { return kScalings.at(static_cast<int>(scaling)); }
std::string_view to_string(ScaleRule rule) { return kScaleRules.at(static_cast<int>(rule)); }

Format parse_format(std::string_view name) { return parse<Format>("format", kFormats, name); }
DataLayout parse_data_layout(std::string_view name) {
  return parse<DataLayout>("layout", kDataLayouts, name);
}
ScaleLayout parse_scale_layout(std::string_view name) {
  return parse<ScaleLayout>("scale layout", kScaleLayouts, name);
}
Scaling parse_scaling(std::string_view name) { return parse<Scaling>("scaling", kScalings, name); }
ScaleRule parse_scale_rule(std::string_view name) {
  return parse<ScaleRule>("scale rule", kScaleRules, name);
}

Scalar storage_type(Format format) { return kStorageTypes.at(static_cast<int>(format)); }

bool is_mx(Format format) { return format == Format::mxfp4 || format == Format::mxfp8; }

bool is_fp8(Format format) {
  return format == Format::e4m3 || format == Format::e5m2 || format == Format::e4m3fnuz;
}

}  // namespace swell
