#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "swell/safetensors.h"

// The JSON at the start of a safetensors file. The JSON library is slow to compile, so it stays behind this.

namespace swell {

/// The header's key for the metadata, which no tensor may have as its name.
inline constexpr std::string_view kMetadataKey = "__metadata__";

/// What a header says about one tensor. The offsets count from the end of the header.
struct HeaderEntry {
  std::string name;
  std::string type;
  Shape shape;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

struct SafetensorsHeader {
  Metadata metadata;
  std::vector<HeaderEntry> entries;
};

/// Checks that each field is present and of its type, and that no number is negative. Errors name `path`.
SafetensorsHeader parse_safetensors_header(std::string_view text, const std::string& path);

std::string print_safetensors_header(const SafetensorsHeader& header);

}  // namespace swell
