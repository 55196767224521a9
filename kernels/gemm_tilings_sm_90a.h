#pragma once

#include <array>
#include <cstdint>
#include <span>

// What gemm's tilings take on an H100.

namespace swell::kernels {

/// The kinds of product whose tilings were timed.
enum class Products {
  decoded,
  wide,
  narrow,
  promoted,
  narrow_decoded,
  scales_by_block,
  scales_by_row,
  loaded_scales
};

struct Tiling {
  /// Along M, N and K.
  std::array<std::int64_t, 3> tile, waves;
  /// Along M and N.
  std::array<int, 2> cluster;
  /// What a step along K takes where nothing else holds it up, and what a launch takes besides its steps.
  double step_ns, start_ns;
};

struct Measurements {
  std::span<const Tiling> tilings;
  /// The whole chip's, counting requests that neighbouring processors share as often as they are made.
  double cache_bytes_per_ns;
  /// How much longer a step takes when all processors are busy.
  double crowding;
  /// What a tile's epilogue takes, and each of its sums on top.
  double epilogue_ns, sum_ns;
};

Measurements measurements_of(Products products);

}  // namespace swell::kernels
