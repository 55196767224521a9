#include "support/file_names.h"

#include <mutex>
#include <set>
#include <string>

namespace swell {

std::string_view lasting_file_name(std::string_view name) {
  static std::mutex mutex;
  // Never destroyed, since other static objects may hold locations.
  static auto& names = *new std::set<std::string, std::less<>>;
  const std::scoped_lock lock(mutex);
  const auto found = names.find(name);
  return found != names.end() ? *found : *names.emplace(name).first;
}

}  // namespace swell
