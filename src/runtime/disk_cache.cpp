#include "runtime/disk_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "support/error.h"
#include "support/files.h"
#include "swell/cache.h"

namespace swell {
namespace {

namespace fs = std::filesystem;

constexpr int kFormatVersion = 1;
constexpr std::int32_t kDefaultMegabytes = 1024;

/// One for each first digit of a key, so that a store lists only a part of the cache.
constexpr int kShelves = 16;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path path_of(const std::string& folder, const std::string& key) {
  return fs::path(folder) / fmt::format("kernels-{}", key.front()) / key;
}

std::string first_line(const std::string& key, std::string_view bytes) {
  return fmt::format("swell kernel {} {} {}", kFormatVersion, key, runtime::digest(bytes));
}

/// Other processes may remove the same files meanwhile.
void trim(const fs::path& shelf, std::int64_t limit_bytes) {
  struct File {
    fs::file_time_type used;
    std::int64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(shelf)) {
    const auto bytes = static_cast<std::int64_t>(entry.file_size(gone));
    if (!gone) files.push_back({entry.last_write_time(gone), bytes, entry.path()});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  for (const File& file : files) {
    limit_bytes -= file.bytes;
    if (limit_bytes < 0) fs::remove(file.path, gone);
  }
}

}  // namespace

std::string cache_directory() {
  if (std::string named = variable("SWELL_CACHE_DIR"); !named.empty()) return named;
  // XDG's specification has relative paths ignored.
  if (const std::string caches = variable("XDG_CACHE_HOME"); caches.starts_with('/'))
    return caches + "/swell";
  const std::string home = variable("HOME");
  return home.empty() ? "" : home + "/.cache/swell";
}

namespace runtime {

std::string digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

DiskCache DiskCache::from_environment() {
  std::int32_t megabytes = kDefaultMegabytes;
  if (const std::string text = variable("SWELL_CACHE_MEGABYTES"); !text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
    if (error != std::errc() || end != text.data() + text.size() || megabytes < 0) {
      fail("SWELL_CACHE_MEGABYTES is '{}'; set it to a whole number, or to 0 for no cache on disk", text);
    }
  }
  return {megabytes == 0 ? "" : cache_directory(), std::int64_t{megabytes} << 20};
}

std::optional<std::string> DiskCache::find(const std::string& key) const {
  const fs::path path = path_of(folder, key);
  std::error_code ignored;
  if (folder.empty() || !fs::is_regular_file(path, ignored)) return std::nullopt;
  // Not mapped: a file that someone cuts short meanwhile would end the process.
  std::ifstream file(path, std::ios::binary);
  std::string line;
  std::getline(file, line);
  std::ostringstream rest;
  rest << file.rdbuf();
  if (line != first_line(key, rest.view())) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return std::move(rest).str();
}

void DiskCache::store(const std::string& key, std::string_view bytes) const {
  if (folder.empty()) return;
  const fs::path path = path_of(folder, key);
  try {
    fs::create_directories(path.parent_path());
    write_file(path, first_line(key, bytes) + '\n' + std::string(bytes));
    trim(path.parent_path(), limit_bytes / kShelves);
  } catch (const std::runtime_error&) {
    // A full or read-only disk costs only a later compile.
    return;
  }
}

}  // namespace runtime
}  // namespace swell
