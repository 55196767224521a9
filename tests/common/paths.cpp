#include "common/paths.h"

#include <cstdlib>

#include "support/error.h"

namespace swell::test {

std::string program_path() { return SWELL_PROGRAM; }

std::filesystem::path source_root() { return SWELL_SOURCE_DIR; }

ScratchFolder::ScratchFolder() {
  std::string pattern = std::filesystem::temp_directory_path() / "swell-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot create the folder {}", pattern);
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

int ScratchFolder::entry_count() const {
  return static_cast<int>(std::distance(std::filesystem::directory_iterator(path_), {}));
}

}  // namespace swell::test
