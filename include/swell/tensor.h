#pragma once

#include <optional>
#include <vector>

#include "swell/tile.h"

namespace swell {

/// An array that a kernel reads or writes, in global or shared memory.
class Tensor {
 private:
  friend struct Internal;
  Tensor(std::uint64_t trace, int number) : trace_(trace), number_(number) {}

  std::uint64_t trace_;
  int number_;
};

/// The coordinate at which an access takes one dimension of a tensor.
struct At {
  Dim dim;
  Index index;
};

/// How a read or write departs from "the current tile of each dimension".
struct AccessOptions {
  /// Other dimensions are taken at `position`, or in a shared tensor at `local_position`.
  std::vector<At> at;
  /// A boolean tile. Where it is false nothing is written, and a plain tensor reads as zero.
  std::optional<Tile> mask;
  /// The access happens exactly as written, and sees what other workgroups have written.
  bool is_volatile = false;
  /// The data will not be used again soon, and need not stay in the caches.
  bool non_temporal = false;
  /// The author promises that the indices given in `at` lie inside the tensor. `cpu` checks it, and so
  /// does code that is compiled with `check_bounds`.
  bool unchecked = false;
};

/// The current tile of `tensor`, decoded if it is encoded. Outside a plain tensor it reads zeros.
Tile read(const Tensor& tensor, const AccessOptions& options = {},
          Location location = std::source_location::current());

/// Writes the elements of `value` that exist and lie inside `tensor`. The types must be equal.
void write(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
           Location location = std::source_location::current());

/// As `write`, but adds, indivisibly for each element, and gives what was there before.
Tile atomic_add(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
                Location location = std::source_location::current());

/// As `atomic_add`, for i32, u32 and f32. A NaN in `value` wins, but one in the tensor may be replaced.
Tile atomic_min(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
                Location location = std::source_location::current());
Tile atomic_max(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
                Location location = std::source_location::current());
/// For i32 and u32.
Tile atomic_and(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
                Location location = std::source_location::current());
Tile atomic_or(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
               Location location = std::source_location::current());
Tile atomic_xor(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
                Location location = std::source_location::current());
/// Writes `value`, of i32, u32 or f32, and gives what it replaced.
Tile atomic_exchange(const Tensor& tensor, const Tile& value, const AccessOptions& options = {},
                     Location location = std::source_location::current());

}  // namespace swell
