// A tuning file is JSON: {"swell_tunings": 1, "choices": {KEY: CHOICE, ...}}.
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "support/error.h"
#include "support/files.h"
#include "swell/cache.h"
#include "swell/tune.h"

namespace swell {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr int kFormatVersion = 1;
constexpr const char *kVersionKey = "swell_tunings", *kChoicesKey = "choices";

std::string named_file() {
  const char* name = std::getenv("SWELL_TUNING_FILE");
  return name != nullptr ? name : "";
}

bool exists(const std::string& file) {
  std::error_code unreadable;
  return fs::exists(file, unreadable);
}

/// Keeps other writers out of a folder's tuning files until the end of the scope.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    // Without the folder, the write fails and says why.
    if (descriptor_ >= 0) flock(descriptor_, LOCK_EX);
  }
  ~FolderLock() {
    if (descriptor_ >= 0) close(descriptor_);
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace

std::string default_tuning_file() {
  if (std::string named = named_file(); !named.empty()) return named;
  return cache_directory().empty() ? "" : (fs::path(cache_directory()) / "tuning.json").string();
}

std::map<std::string, std::string> read_tunings(const std::string& file) {
  const std::string path = file.empty() ? default_tuning_file() : file;
  if (file.empty() && !exists(path)) return {};
  const Json json = Json::parse(read_file(path), nullptr, false);
  if (!json.is_object() || !json.contains(kVersionKey) || !json.contains(kChoicesKey) ||
      !json[kChoicesKey].is_object())
    fail("{} is no tuning file: it is not JSON with \"{}\" and \"{}\"; delete it, or name another", path,
         kVersionKey, kChoicesKey);
  if (json[kVersionKey] != kFormatVersion) {
    fail("the tuning file {} has version {}, and this Swell reads version {}; update Swell, or tune again",
         path, json[kVersionKey].is_number() ? json[kVersionKey].dump() : "?", kFormatVersion);
  }
  std::map<std::string, std::string> choices;
  for (const auto& [key, choice] : json[kChoicesKey].items()) {
    if (!choice.is_string())
      fail("in the tuning file {}, the choice for '{}' is no string; delete that entry", path, key);
    choices[key] = choice;
  }
  return choices;
}

void store_tuning(const std::string& file, const std::string& key, const std::string& choice) {
  const std::string path = file.empty() ? default_tuning_file() : file;
  if (path.empty()) fail("there is no folder to keep the tuning in; name a file, or set SWELL_CACHE_DIR");
  const fs::path folder = fs::absolute(path).parent_path();
  std::error_code left_to_the_write;
  fs::create_directories(folder, left_to_the_write);
  const FolderLock lock(folder);
  std::map<std::string, std::string> choices;
  if (exists(path)) choices = read_tunings(path);
  choices[key] = choice;
  write_file(path,
             nlohmann::ordered_json{{kVersionKey, kFormatVersion}, {kChoicesKey, choices}}.dump(2) + "\n");
}

}  // namespace swell
