#pragma once

#include "gemm_space_sm_90a.h"

// What benchmarks/fit_gemm.py draws from times on an H100.

namespace swell::kernels {

/// The tilings that were the fastest somewhere.
std::span<const Tiling> fitted_tilings(Products products);

/// Three layers, with rectifiers between them. Its inputs are a plan's features and then its
/// tiling's traits. Its outputs are the logarithms of the real time over the rough one, by depth of ring.
struct Network {
  static constexpr std::size_t kFeatures = 57, kInputs = kFeatures + kTraits, kHidden = 64;

  /// One row for each input, and a last one of biases.
  template <std::size_t Inputs, std::size_t Outputs>
  using Layer = std::array<std::array<float, Outputs>, Inputs + 1>;

  Layer<kInputs, kHidden> first;
  Layer<kHidden, kHidden> second;
  Layer<kHidden, kRingDepths.size()> third;
};

/// The networks are fitted apart, so that one's errors are seldom another's, and their mean counts.
struct Correction {
  /// The range of each feature in the times.
  std::array<float, Network::kFeatures> least, most;
  std::array<Network, kNetworks> networks;
};

const Correction& fitted_correction();

}  // namespace swell::kernels
