#pragma once

#include <concepts>
#include <cstdint>
#include <memory>

#include "swell/dim.h"
#include "swell/error.h"

namespace swell {

class Tile;

/// An exact integer that the compiler reasons about: a size, a position, a loop bound, an address.
/// It may differ from element to element. It never wraps, and `/` and `%` round down.
class Index {
 public:
  template <std::integral Integer>
  Index(Integer constant) : Index(from_constant(static_cast<std::int64_t>(constant))) {}
  /// The elements of an integer tile of up to 32 bits, such as offsets that the kernel has read.
  explicit Index(const Tile& integers, Location location = std::source_location::current());

 private:
  friend struct Internal;
  struct Data;
  explicit Index(std::shared_ptr<const Data> data) : data_(std::move(data)) {}
  static Index from_constant(std::int64_t constant);

  std::shared_ptr<const Data> data_;
};

/// A positive constant that an index is divided by.
struct Divisor {
  Divisor(std::int64_t number, Location where = std::source_location::current())
      : value(number), location(where) {}

  std::int64_t value;
  Location location;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator*(const Index& a, const Index& b);
Index operator/(const Index& a, Divisor divisor);
Index operator%(const Index& a, Divisor divisor);
/// The quotient rounded up.
Index ceil_div(const Index& a, Divisor divisor);
Index min(const Index& a, const Index& b);
Index max(const Index& a, const Index& b);

/// The whole length of a dimension.
Index size(const Dim& dim, Location location = std::source_location::current());
/// The length of a tile along `dim`, as the schedule sets it.
Index tile_size(const Dim& dim, Location location = std::source_location::current());
/// Where the current tile starts: the workgroup's tile, or inside `iterate(dim)` the step's.
Index origin(const Dim& dim, Location location = std::source_location::current());
/// How many of the current tile's elements exist: tile_size, or fewer at the end.
Index extent(const Dim& dim, Location location = std::source_location::current());
/// Each element's own coordinate along `dim`: origin plus local_position.
Index position(const Dim& dim, Location location = std::source_location::current());
/// Each element's coordinate inside its tile.
Index local_position(const Dim& dim, Location location = std::source_location::current());

}  // namespace swell
