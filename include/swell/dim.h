#pragma once

#include <cstdint>
#include <string>
#include <utility>

namespace swell {

/// A named dimension. Two with the same name are the same dimension.
class Dim {
 public:
  explicit Dim(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

/// A number that belongs to a dimension: a size, a tile size, a count of waves.
struct DimValue {
  Dim dim;
  std::int64_t value;
};

/// A promise about a size, written `K % 256 == 0`. The compiler relies on it, and every launch checks it.
struct Assumption {
  Dim dim;
  std::int64_t divisor;
  std::int64_t remainder = 0;
};

/// The left side of an assumption.
struct DimRemainder {
  Dim dim;
  std::int64_t divisor;

  Assumption operator==(std::int64_t remainder) const { return {dim, divisor, remainder}; }
};

inline DimRemainder operator%(const Dim& dim, std::int64_t divisor) { return {dim, divisor}; }

}  // namespace swell
