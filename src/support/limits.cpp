#include "support/limits.h"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "support/error.h"

namespace swell::limits {

std::int64_t simulated_steps() {
  static const std::int64_t kSteps = [] {
    const char* const variable = std::getenv("SWELL_SIMULATOR_STEPS");
    const std::string_view text = variable != nullptr && *variable != '\0' ? variable : "100000000";
    std::int64_t steps = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), steps);
    if (error != std::errc() || end != text.end() || steps < 1)
      fail("SWELL_SIMULATOR_STEPS is '{}'; set it to a positive whole number", text);
    return steps;
  }();
  return kSteps;
}

}  // namespace swell::limits
