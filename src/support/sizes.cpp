#include "support/sizes.h"

namespace swell {

std::optional<std::int64_t> checked_multiply(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) return std::nullopt;
  return product;
}

std::optional<std::int64_t> checked_volume(std::span<const std::int64_t> sizes, std::int64_t unit) {
  std::optional<std::int64_t> volume = unit;
  bool is_empty = false;
  for (const std::int64_t size : sizes) {
    if (size < 0) return std::nullopt;
    is_empty |= size == 0;
    if (size > 0) volume = checked_multiply(*volume, size);
    if (!volume) return std::nullopt;
  }
  return is_empty ? 0 : volume;
}

}  // namespace swell
