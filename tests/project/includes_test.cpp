// The folders form layers. These tests keep the includes pointing down.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "common/paths.h"

namespace swell {
namespace {

namespace fs = std::filesystem;
using testing::IsEmpty;

/// A folder of src/ may include only from itself and those before it.
constexpr std::array kLayers = {"support", "formats", "index",   "layout", "ir",     "lang",
                                "target",  "passes",  "backend", "sim",    "runtime"};

/// Where a compiler might be told to look.
constexpr std::array kIncludeRoots = {"include",     "src",        "kernels", "examples",
                                      "tools/swell", "benchmarks", "tests"};

struct Include {
  std::string from;
  /// From the project's root if the header is ours, else as it is spelled.
  std::string header;
  bool is_ours = false;
};

Include resolve(const fs::path& file, const std::string& spelled) {
  const fs::path root = test::source_root();
  std::vector<fs::path> folders = {file.parent_path()};
  for (const char* folder : kIncludeRoots) folders.push_back(root / folder);
  for (const fs::path& folder : folders) {
    if (fs::is_regular_file(folder / spelled))
      return {fs::relative(file, root), fs::relative(folder / spelled, root), true};
  }
  return {fs::relative(file, root), spelled};
}

std::vector<Include> includes_under(const std::string& folder) {
  std::vector<Include> includes;
  if (!fs::exists(test::source_root() / folder)) return includes;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(test::source_root() / folder)) {
    if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) {
      if (!line.starts_with("#include")) continue;
      const std::size_t begin = line.find_first_of("\"<") + 1;
      includes.push_back(resolve(entry.path(), line.substr(begin, line.find_first_of("\">", begin) - begin)));
    }
  }
  return includes;
}

/// The includes under `folder` of our headers that lie outside `allowed`.
std::vector<std::string> includes_outside(const std::string& folder,
                                          const std::vector<std::string>& allowed) {
  std::vector<std::string> found;
  for (const Include& include : includes_under(folder)) {
    const auto holds_header = [&](const std::string& other) {
      return include.header.starts_with(other + "/");
    };
    if (include.is_ours && std::ranges::none_of(allowed, holds_header)) {
      found.push_back(include.from + " includes " + include.header);
    }
  }
  return found;
}

TEST(Includes, TheScanFindsAForbiddenInclude) {
  EXPECT_THAT(includes_outside("src/formats", {"include", "src/formats"}),
              testing::Contains("src/formats/numbers.cpp includes src/support/error.h"));
}

TEST(Includes, EveryFolderOfSrcHasAPlaceInTheOrder) {
  const std::set<std::string> layers(kLayers.begin(), kLayers.end());
  for (const fs::directory_entry& entry : fs::directory_iterator(test::source_root() / "src")) {
    EXPECT_TRUE(layers.contains(entry.path().filename())) << entry.path();
  }
}

TEST(Includes, AFolderIncludesOnlyFromThoseBeforeIt) {
  std::vector<std::string> allowed = {"include"};
  for (const std::string layer : kLayers) {
    allowed.push_back("src/" + layer);
    EXPECT_THAT(includes_outside(allowed.back(), allowed), IsEmpty());
  }
}

TEST(Includes, KernelsAndExamplesUseOnlyPublicHeaders) {
  EXPECT_THAT(includes_outside("kernels", {"include", "kernels"}), IsEmpty());
  EXPECT_THAT(includes_outside("examples", {"include", "kernels", "examples"}), IsEmpty());
}

TEST(Includes, PublicHeadersNeedOnlyEachOtherAndTheStandardLibrary) {
  EXPECT_THAT(includes_outside("include", {"include"}), IsEmpty());
  for (const Include& include : includes_under("include")) {
    const bool is_standard = include.header.find_first_of("./") == std::string::npos;
    EXPECT_TRUE(include.is_ours || is_standard) << include.from << " includes " << include.header;
  }
}

}  // namespace
}  // namespace swell
