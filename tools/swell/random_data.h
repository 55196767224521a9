#pragma once

#include <cstdint>

#include "swell/array.h"

namespace swell::cli {

/// SplitMix64: a fast stream of random bits that is the same on every machine.
class RandomBits {
 public:
  /// Streams that differ in either number are unrelated.
  RandomBits(std::uint64_t seed, std::uint64_t stream) : state_(mix(mix(seed) + stream)) {}

  std::uint64_t next() { return mix(state_ += 0x9E37'79B9'7F4A'7C15); }
  /// From 0 up to `limit`.
  int below(int limit) { return static_cast<int>(next() % static_cast<std::uint64_t>(limit)); }

 private:
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
    bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
    return bits ^ bits >> 31;
  }

  std::uint64_t state_;
};

/// Standard normal numbers in bf16 or f16, made on all cores at about the speed of memory.
Array random_normal(Scalar type, const Shape& shape, std::uint64_t seed);

/// An array full of 0xFF, which is NaN in every float type: an output in which a missed element shows.
Array poisoned(Scalar type, const Shape& shape);

/// Refuses work that needs more than the host's memory, before the system has to end the process for it.
void require_host_memory(double bytes);

}  // namespace swell::cli
