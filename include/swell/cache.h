#pragma once

#include <cstdint>
#include <string>

// `compile` keeps its results in memory and on disk. docs/runtime.md describes the cache.

namespace swell {

/// Where this process's calls of `compile` got their results.
struct CacheCounts {
  std::int64_t compiled = 0, from_memory = 0, from_disk = 0;
};

CacheCounts cache_counts();

/// SWELL_CACHE_DIR, or "swell" in XDG_CACHE_HOME or in ~/.cache. Empty if the environment names none of them.
std::string cache_directory();

}  // namespace swell
