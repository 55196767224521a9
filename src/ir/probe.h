#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ir/opcode.h"
#include "ir/type.h"
#include "swell/error.h"

// What a kernel tells the host, through a hidden buffer of words: its journal.

namespace swell::ir {

/// A `print`, or a bounds check.
struct Probe {
  /// `index` checks one axis of an access to a tile, and `address` an access of thread IR.
  enum class Kind : std::uint8_t { print, index, address };

  Kind kind = Kind::print;
  /// Of a check: the name of the array, if it has one.
  std::string label;
  Location location;
  Scalar element = Scalar::i64;
  /// The most tiles that a launch keeps of a `print`, and the most threads' findings of a check.
  std::int64_t capacity = 0;
  /// Of a printed tile.
  std::vector<Axis> axes;
  /// The dimensions of the grid, then those of the enclosing loops.
  std::vector<int> origins;
  /// Where each enclosing loop, and then the probe itself, comes in the program.
  std::vector<int> places;

  /// Of a check: the access, its buffer or kSharedMemory, and the axis or the bytes that it takes.
  Opcode access = Opcode::load;
  int buffer = 0, axis = 0;
  std::int64_t bytes = 0;
  /// Of a shared array.
  std::vector<std::int64_t> shape;

  /// A record's keys are the extent along each of `axes`, each origin, and each loop's step.
  std::size_t keys() const { return axes.size() + origins.size() + places.size() - 1; }
  int element_words() const { return byte_size(element) == 8 ? 2 : 1; }
};

/// The journal starts with this many pairs of words, all zero before a launch. Log n has pair n: how many
/// tickets were taken and the largest, or for an `address` 1 + 2 * the bad offset, in 64 bits.
inline constexpr std::int64_t kMostLogs = 4096;

/// The part of the journal that one operation writes. The holder of ticket n writes record n: two words for
/// each key, then a run for each lane. A run has the lane's elements, then 1 + the first one's number.
struct Log {
  int probe = 0;
  std::int64_t first_word = 0, records = 0;
  /// Both with their padding.
  std::int64_t key_words = 0, run_words = 0;
  int lanes = 1;
  /// How many records each tile gives. 0 for all pieces of a divided tile but the first.
  int records_per_tile = 1;
  /// Elements are numbered in the tile's row-major order. These are a lane's, counted from its first.
  std::vector<std::int64_t> offsets;

  std::int64_t record_words() const { return key_words + lanes * run_words; }
};

}  // namespace swell::ir
