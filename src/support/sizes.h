#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace swell {

/// `value / divisor`, rounded up. `value` is not negative and `divisor` is positive.
constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

/// The least multiple of `step` that is at least `value`.
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) {
  return ceil_div(value, step) * step;
}

/// `a * b`, or nothing if it does not fit.
std::optional<std::int64_t> checked_multiply(std::int64_t a, std::int64_t b);

/// `unit` times all of `sizes`. Nothing if a size is negative or the product of those that are not 0 does
/// not fit, so that no stride of an accepted shape overflows either.
std::optional<std::int64_t> checked_volume(std::span<const std::int64_t> sizes, std::int64_t unit = 1);

}  // namespace swell
