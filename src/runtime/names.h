#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace swell::runtime {

/// The argument, buffer or dimension with this name. If there is none, the error lists those there are.
template <class Named>
const Named& find_named(const std::vector<Named>& all, const std::string& name, std::string_view kind) {
  for (const Named& each : all) {
    if (each.name == name) return each;
  }
  std::string names;
  for (const Named& each : all) names += (names.empty() ? "" : ", ") + each.name;
  fail("unknown {} '{}'; the kernel has {}", kind, name, names);
}

}  // namespace swell::runtime
