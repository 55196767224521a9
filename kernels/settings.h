#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "swell/scalar.h"

namespace swell::kernels {

/// One key that a kernel takes.
struct Setting {
  /// `sizes` are positive integers, as 128x64.
  enum class Kind : std::uint8_t { choice, integer, number, sizes, text };

  std::string key;
  Kind kind = Kind::choice;
  /// Of a choice. A switch has "off" and "on".
  std::vector<std::string> choices;
  /// What it is when nobody sets it. Empty leaves it unset: the kernel chooses, or takes it from the tensors.
  std::string fallback;
  /// For `swell list`.
  std::string help;
};

/// The pieces between separators. An empty text has none.
std::vector<std::string> pieces_of(std::string_view text, char separator);

/// As "window: an integer (default 0); how many keys a query sees".
std::string describe(const Setting& setting);

/// The values of a table of settings. Reading one that is unset is a bug.
class Settings {
 public:
  Settings() = default;
  /// Reads KEY=VALUE strings. It refuses unknown keys and values, with `kernel` in the message.
  Settings(const std::string& kernel, const std::vector<Setting>& table,
           const std::vector<std::string>& assignments);

  bool has(const std::string& key) const { return values_.contains(key); }
  const std::string& text(const std::string& key) const;
  bool is_on(const std::string& key) const { return text(key) == "on"; }
  std::int64_t integer(const std::string& key) const;
  std::int64_t integer_or(const std::string& key, std::int64_t chosen) const;
  /// Finite.
  double number(const std::string& key) const;
  /// Refuses any but `count` of them.
  std::vector<std::int64_t> sizes(const std::string& key, int count) const;
  /// Of a choice among names of types.
  Scalar type_or(const std::string& key, Scalar chosen) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace swell::kernels
