#pragma once

#include "gemm_space_sm_90a.h"

// What benchmarks/fit_gemm.py draws from times on an H100.

namespace swell::kernels {

/// The tilings that were the fastest somewhere.
std::span<const Tiling> fitted_tilings(Products products);

/// A network of three layers, with rectifiers between them. Its inputs are a plan's features and then its
/// tiling's traits. Its outputs are the logarithms of the real time over the rough one, by depth of ring.
struct Correction {
  static constexpr std::size_t kFeatures = 54, kInputs = kFeatures + Tiling().traits.size(), kHidden = 64;

  /// One row for each input, and a last one of biases.
  template <std::size_t Inputs, std::size_t Outputs>
  using Layer = std::array<std::array<float, Outputs>, Inputs + 1>;

  /// The range of each feature in the times.
  std::array<float, kFeatures> least, most;
  Layer<kInputs, kHidden> first;
  Layer<kHidden, kHidden> second;
  Layer<kHidden, kRingDepths.size()> third;
};

const Correction& fitted_correction();

}  // namespace swell::kernels
