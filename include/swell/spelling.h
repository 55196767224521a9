#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Names as people type them. docs/command-line.md lists the spellings.

namespace swell {

/// The choice that `typed` stands for, if just one does. Case, spaces, hyphens and underscores do not count,
/// and types and chips have their other common names, such as "torch.bfloat16", "fp8" and "H100".
std::optional<std::string> match_choice(std::string_view typed, const std::vector<std::string>& choices);

/// The end of a refusal: "; did you mean 'x'?" if one choice is near, else nothing.
std::string suggest_choice(std::string_view typed, const std::vector<std::string>& choices);

/// "sm_90a", "gfx950", "gfx942" or "cpu", for any spelling of one. Refuses other names.
std::string canonical_target(std::string_view typed);

/// A device's name in Swell's own spelling, as "sim:gfx950" for "SIM:MI355X". Other names stay as they are.
std::string canonical_device(std::string_view typed);

/// Without the white space at its ends.
std::string_view trimmed(std::string_view text);

/// The pieces of "128x64", "128 X 64", "128*64" or "128×64", trimmed.
std::vector<std::string> split_sizes(std::string_view text);

}  // namespace swell
