#pragma once

#include <span>
#include <string>
#include <string_view>

namespace swell::test {

/// One of the formats that Swell reads with code of its own. `folder` is for scratch files.
struct Reader {
  std::string_view name;
  /// Bytes that it takes.
  std::string (*example)(const std::string& folder);
  void (*read)(const std::string& bytes, const std::string& folder);
};

std::span<const Reader> readers();

/// Whether the reader takes the bytes. Anything that it throws but a refusal goes on to the caller.
bool takes(const Reader& reader, const std::string& bytes, const std::string& folder);

}  // namespace swell::test
