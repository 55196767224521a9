#include "settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "refuse.h"
#include "swell/spelling.h"

namespace swell::kernels {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

/// Empty if any is no positive integer.
std::vector<std::int64_t> parse_sizes(std::string_view text) {
  std::vector<std::int64_t> sizes;
  for (const std::string& piece : split_sizes(text)) {
    sizes.push_back(parse<std::int32_t>(piece).value_or(0));
    if (sizes.back() <= 0) return {};
  }
  return sizes;
}

std::string values_of(const Setting& setting) {
  switch (setting.kind) {
    case Setting::Kind::choice: return fmt::format("{}", fmt::join(setting.choices, ", "));
    case Setting::Kind::integer: return "an integer";
    case Setting::Kind::number: return "a finite number";
    case Setting::Kind::sizes: return "positive integers with x between";
    case Setting::Kind::text: break;
  }
  return "a text";
}

bool takes(const Setting& setting, const std::string& value) {
  switch (setting.kind) {
    case Setting::Kind::choice: return std::ranges::find(setting.choices, value) != setting.choices.end();
    case Setting::Kind::integer: return parse<std::int32_t>(value).has_value();
    case Setting::Kind::number: return std::isfinite(parse<double>(value).value_or(NAN));
    case Setting::Kind::sizes: return !parse_sizes(value).empty();
    case Setting::Kind::text: break;
  }
  return true;
}

}  // namespace

std::vector<std::string> pieces_of(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  if (!text.empty()) pieces.emplace_back();
  for (const char each : text) {
    if (each == separator) {
      pieces.emplace_back();
    } else {
      pieces.back() += each;
    }
  }
  return pieces;
}

std::string describe(const Setting& setting) {
  return fmt::format("{}: {}{}{}", setting.key, values_of(setting),
                     setting.fallback.empty() ? "" : " (default " + setting.fallback + ")",
                     setting.help.empty() ? "" : "; " + setting.help);
}

Settings::Settings(const std::string& kernel, const std::vector<Setting>& table,
                   const std::vector<std::string>& assignments) {
  std::vector<std::string> keys;
  for (const Setting& setting : table) {
    keys.push_back(setting.key);
    if (!setting.fallback.empty()) values_[setting.key] = setting.fallback;
  }
  for (const std::string& assignment : assignments) {
    const std::size_t equals = assignment.find('=');
    if (equals == std::string::npos) refuse("the setting '{}' has no value; write KEY=VALUE", assignment);
    const std::string typed_key(trimmed(assignment.substr(0, equals)));
    const std::string key = match_choice(typed_key, keys).value_or(typed_key);
    const auto setting = std::ranges::find(table, key, &Setting::key);
    if (setting == table.end())
      refuse("{} has no setting '{}'; its settings are {}{}", kernel, key,
             fmt::format("{}", fmt::join(keys, ", ")), suggest_choice(key, keys));
    const std::string typed(trimmed(assignment.substr(equals + 1)));
    const std::string value = match_choice(typed, setting->choices).value_or(typed);
    if (!takes(*setting, value))
      refuse("{}'s {} cannot be '{}'; it takes {}{}", kernel, key, value, values_of(*setting),
             suggest_choice(value, setting->choices));
    values_[key] = value;
  }
}

const std::string& Settings::text(const std::string& key) const {
  if (!has(key)) throw Error(Error::Kind::internal, "a kernel read the unset setting " + key);
  return values_.at(key);
}

std::int64_t Settings::integer(const std::string& key) const {
  return parse<std::int64_t>(text(key)).value();
}

std::int64_t Settings::integer_or(const std::string& key, std::int64_t chosen) const {
  return has(key) ? integer(key) : chosen;
}

double Settings::number(const std::string& key) const { return parse<double>(text(key)).value(); }

std::vector<std::int64_t> Settings::sizes(const std::string& key, int count) const {
  std::vector<std::int64_t> sizes = parse_sizes(text(key));
  if (std::ssize(sizes) != count) refuse("{}={} needs {} number(s), with x between", key, text(key), count);
  return sizes;
}

Scalar Settings::type_or(const std::string& key, Scalar chosen) const {
  if (!has(key)) return chosen;
  for (int type = 0; type <= static_cast<int>(Scalar::e8m0); ++type) {
    if (to_string(static_cast<Scalar>(type)) == text(key)) return static_cast<Scalar>(type);
  }
  refuse("{}={} names no type of elements", key, text(key));
}

}  // namespace swell::kernels
