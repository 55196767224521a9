#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace swell::test {

/// The `swell` program of this build.
std::string program_path();

/// The root of the source tree.
std::filesystem::path source_root();

/// A new, empty folder that is removed, with its contents, at the end of the scope.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  /// The path of `name` in the folder.
  std::string file(std::string_view name) const { return path_ / name; }

  /// How many files and folders it holds.
  int entry_count() const;

 private:
  std::filesystem::path path_;
};

}  // namespace swell::test
