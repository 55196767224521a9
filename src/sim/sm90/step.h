#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "sim/sm90/machine.h"
#include "support/error.h"

namespace swell::sim::sm90 {

using LaneIndices = std::array<std::int64_t, kLanes>;

/// One operation, as one wave runs it.
struct Step {
  Cluster& cluster;
  Workgroup& workgroup;
  Wave& wave;
  const ir::Op& op;
  /// The lanes for which its guards and mask hold.
  LaneMask on;

  const ir::Type& type(ir::ValueId id) const { return cluster.program.function.type(id); }
  /// One of the operation's indices, in each lane that is on.
  LaneIndices index(std::size_t position) const;
  /// The elements of the operands from `first` on, one after another: each has a row of all lanes.
  Value elements(std::size_t first, std::size_t count) const;

  /// An access that `lanes` make now, and one that an engine makes from now until `end`.
  Touch touch(Touch::Kind kind, LaneMask lanes) const;
  Touch touch_until(Touch::Kind kind, const Event& end) const;

  /// A fault unless the bytes lie in the arena and are aligned.
  void check_shared(std::int64_t address, std::int64_t bytes, std::int64_t alignment) const;
  /// Records an access by or for `issuers` to `owner`'s shared memory. A fault if it races.
  void record_shared(Workgroup& owner, const Touch& touch, LaneMask issuers, std::int64_t address,
                     std::int64_t bytes) const;

  /// The workgroup of that rank in the cluster. A fault if there is none, or it has exited.
  Workgroup& peer(std::int64_t rank) const;

  /// Throws a fault whose message goes on after the operation's name.
  template <class... Args>
  [[noreturn]] void fault(fmt::format_string<const Args&...> format, const Args&... args) const {
    fault_at(op.location, "in {}, {} {}", wave.interpreter.name(), ir::info(op.code).name,
             fmt::vformat(format, fmt::make_format_args(args...)));
  }
};

/// A vector of `width` elements for every lane, not initialised. Element e of lane l is number e * kLanes +
/// l.
std::shared_ptr<Elements> make_registers(Scalar element, std::int64_t width);

/// Where a swizzle of rows of 32, 64 or 128 bytes (or 0, for none) puts a shared address: the chunk's number
/// within its row is XORed with the address's bits from 7 up.
inline std::int64_t swizzled(std::int64_t address, int row_bytes) {
  return row_bytes == 0 ? address : address ^ (address / 128 % (row_bytes / kChunkBytes) * kChunkBytes);
}

/// `workgroup` may not exit before `touch` is over.
void oblige(Workgroup& workgroup, const Touch& touch);

}  // namespace swell::sim::sm90
