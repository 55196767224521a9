#pragma once

#include <cstdint>
#include <vector>

#include "swell/array.h"

namespace swell::sim {

/// The addresses of the bytes of a strided array's elements, without the padding between them.
class Footprint {
 public:
  /// `view` has explicit strides, of any sign.
  explicit Footprint(const ArrayView& view);

  bool contains(std::int64_t address, std::int64_t bytes) const;
  /// Whether the stretches from their first to their last bytes meet.
  bool may_overlap(const Footprint& other) const;
  /// How far `address` lies outside the stretch from the first to the last byte; 0 inside it.
  std::uint64_t distance_to(std::uint64_t address) const;

 private:
  struct Axis {
    std::int64_t size, stride_bytes;
    /// From the first byte to past the last, at one position of this axis.
    std::int64_t inner_bytes;
  };

  /// How many bytes of one run of neighbouring elements lie from `offset` on; 0 if it is in none.
  std::int64_t run_from(std::size_t axis, std::int64_t offset) const;

  std::int64_t begin_, end_;
  std::int64_t run_bytes_;
  /// Those that break runs, the widest stride first.
  std::vector<Axis> axes_;
};

}  // namespace swell::sim
