#include "swell/spelling.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "support/text.h"

namespace swell {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";

/// Other names, and ours. Both are folded.
constexpr auto kAliases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"bfloat16", "bf16"},
    {"float16", "f16"},
    {"fp16", "f16"},
    {"half", "f16"},
    {"float32", "f32"},
    {"fp32", "f32"},
    {"float64", "f64"},
    {"fp64", "f64"},
    {"double", "f64"},
    {"fp8", "e4m3"},
    {"e4m3fn", "e4m3"},
    {"float8e4m3fn", "e4m3"},
    {"fp8e4m3", "e4m3"},
    {"float8e5m2", "e5m2"},
    {"fp8e5m2", "e5m2"},
    {"float8e8m0fnu", "e8m0"},
    {"fp8e4m3fnuz", "e4m3fnuz"},
    {"float8e4m3fnuz", "e4m3fnuz"},
    {"bool", "boolean"},
    {"uint8", "u8"},
    {"int8", "i8"},
    {"uint16", "u16"},
    {"int16", "i16"},
    {"uint32", "u32"},
    {"int32", "i32"},
    {"uint64", "u64"},
    {"int64", "i64"},
    {"true", "on"},
    {"false", "off"},
    {"sm90", "sm90a"},
    {"h100", "sm90a"},
    {"h200", "sm90a"},
    {"hopper", "sm90a"},
    {"mi355x", "gfx950"},
    {"mi355", "gfx950"},
    {"mi350x", "gfx950"},
    {"mi350", "gfx950"},
    {"cdna4", "gfx950"},
    {"mi300x", "gfx942"},
    {"mi300", "gfx942"},
    {"mi325x", "gfx942"},
    {"cdna3", "gfx942"},
});

std::vector<std::string> targets() { return {"sm_90a", "gfx950", "gfx942", "cpu"}; }

std::string folded(std::string_view text) {
  std::string result;
  for (const char letter : trimmed(text)) {
    if (letter == ' ' || letter == '_' || letter == '-') continue;
    result += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  for (const std::string_view library : {"torch.", "numpy.", "np.", "swell."}) {
    if (result.starts_with(library)) return result.substr(library.size());
  }
  return result;
}

/// Insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& edits = table[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      edits = std::min(
          {table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        edits = std::min(edits, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

}  // namespace

std::optional<std::string> match_choice(std::string_view typed, const std::vector<std::string>& choices) {
  if (std::ranges::find(choices, typed) != choices.end()) return std::string(typed);
  std::string wanted = folded(typed);
  if (std::ranges::count(choices, wanted, folded) == 0) {
    for (const auto& [other, ours] : kAliases) {
      if (other == wanted) wanted = ours;
    }
  }
  if (std::ranges::count(choices, wanted, folded) != 1) return std::nullopt;
  return *std::ranges::find(choices, wanted, folded);
}

std::string suggest_choice(std::string_view typed, const std::vector<std::string>& choices) {
  const std::string wanted = folded(typed);
  std::size_t fewest = wanted.size();
  std::vector<std::string> nearest;
  const auto consider = [&](std::string_view spelling, const std::string& choice) {
    if (wanted.size() > 2 * spelling.size()) return;
    // The start or the end of a name is nearest. Otherwise a third of the letters may be wrong.
    const bool is_part = wanted.size() >= 3 && (spelling.starts_with(wanted) || spelling.ends_with(wanted));
    const std::size_t edits = is_part ? 0 : edit_distance(wanted, spelling);
    if (edits > wanted.size() / 3) return;
    if (edits < fewest) nearest.clear();
    fewest = std::min(fewest, edits);
    if (edits == fewest && (nearest.empty() || nearest.back() != choice)) nearest.push_back(choice);
  };
  for (const std::string& choice : choices) {
    const std::string name = folded(choice);
    consider(name, choice);
    for (const auto& [other, ours] : kAliases) {
      if (ours == name) consider(other, choice);
    }
  }
  if (nearest.size() == 2) return fmt::format("; did you mean '{}' or '{}'?", nearest[0], nearest[1]);
  return nearest.size() == 1 ? fmt::format("; did you mean '{}'?", nearest[0]) : "";
}

std::string canonical_target(std::string_view typed) {
  if (std::optional<std::string> target = match_choice(typed, targets())) return std::move(*target);
  fail("there is no target '{}'; the targets are sm_90a (H100), gfx950 (MI355X), gfx942 (MI300X) and cpu{}",
       typed, suggest_choice(typed, targets()));
}

std::string canonical_device(std::string_view typed) {
  const std::size_t colon = typed.find(':');
  const std::optional<std::string> kind =
      match_choice(typed.substr(0, colon), {"auto", "cpu", "cuda", "hip", "sim"});
  if (!kind) return std::string(typed);
  if (colon == std::string_view::npos) return *kind;
  const std::string rest(trimmed(typed.substr(colon + 1)));
  return *kind + ":" + match_choice(rest, targets()).value_or(rest);
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kWhiteSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kWhiteSpace) + 1);
}

std::vector<std::string> split_sizes(std::string_view text) {
  std::string plain(text);
  for (const std::string_view times : {"X", "*", "×"}) {
    for (std::size_t at = plain.find(times); at != std::string::npos; at = plain.find(times, at))
      plain.replace(at, times.size(), "x");
  }
  std::vector<std::string> pieces = split(plain, 'x');
  for (std::string& piece : pieces) piece = std::string(trimmed(piece));
  return pieces;
}

}  // namespace swell
