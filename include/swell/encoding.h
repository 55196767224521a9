#pragma once

#include <functional>
#include <string>
#include <vector>

#include "swell/format.h"
#include "swell/tile.h"

namespace swell {

/// One of the arrays in which an encoded tensor is stored.
struct Part {
  /// Follows the tensor's name, as "_scale".
  std::string suffix;
  Scalar type;
  std::vector<Index> shape;
};

/// Reads a part, by its number, with one index for each of its axes. Outside the part it gives zeros.
using PartReader = std::function<Tile(int part, const std::vector<Index>& indices)>;

/// How a tensor's elements are stored. `read` inlines `decode`, and the compiler knows nothing else of it,
/// so a user's encoding is as fast as a built-in one.
struct Encoding {
  std::string name;
  /// What each of the tensor's sizes must be a multiple of. Its length is the tensor's rank.
  std::vector<std::int64_t> size_multiples;
  /// The parts of a tensor of the given sizes.
  std::function<std::vector<Part>(const std::vector<Index>& sizes)> parts;
  /// The elements at the given positions.
  std::function<Tile(const PartReader& read_part, const std::vector<Index>& positions)> decode;
};

/// The encoding of a matrix stored as `packing`. MXFP4 decodes to a `scaled` bf16 tile, exactly.
Encoding encoding_of(const Packing& packing);

}  // namespace swell
