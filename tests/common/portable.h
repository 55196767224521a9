#pragma once

#include "swell/swell.h"

// What lets one test run on chips with and without producer waves, clusters and products of 8 columns.

namespace swell::test {

inline bool is_amd(const Device& device) { return device.target().starts_with("gfx"); }

/// Producers, where the chip has them.
inline Role producer_on(const Device& device) { return is_amd(device) ? Role::all : Role::producer; }

/// A cluster of `size`, where the chip has clusters.
inline int cluster_on(const Device& device, int size) { return is_amd(device) ? 1 : size; }

/// The least tile of at least `columns` that the chip's products take.
inline int columns_on(const Device& device, int columns) {
  return is_amd(device) ? (columns + 15) / 16 * 16 : columns;
}

}  // namespace swell::test
