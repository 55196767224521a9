// libFuzzer's way to the reader that SWELL_READER names. It works in the current folder, and puts the
// reader's example into corpus/ there.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>

#include "fuzz/readers.h"
#include "support/files.h"

namespace {

const swell::test::Reader& chosen() {
  const char* name = std::getenv("SWELL_READER");
  const auto all = swell::test::readers();
  const auto found = std::ranges::find(all, name != nullptr ? name : "", &swell::test::Reader::name);
  if (found == all.end()) throw std::invalid_argument("SWELL_READER names no reader");
  return *found;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose the names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  swell::write_file("corpus/example", chosen().example("."));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  takes(chosen(), std::string(data, data + size), ".");
  return 0;
}
// NOLINTEND(readability-identifier-naming)
