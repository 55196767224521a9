#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace swell::runtime {

/// A 128-bit hash, as 32 hexadecimal digits.
std::string digest(std::string_view bytes);

/// Checksummed files in a folder that any threads and processes may share. Keys are digests. A folder that
/// cannot be read or written is no error: it only holds nothing.
struct DiskCache {
  /// Empty for none.
  std::string folder;
  /// Beyond this, the entries that were used longest ago go.
  std::int64_t limit_bytes = 0;

  /// `cache_directory()`, and SWELL_CACHE_MEGABYTES.
  static DiskCache from_environment();

  /// Empty also if the entry is damaged.
  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, std::string_view bytes) const;
};

}  // namespace swell::runtime
