#pragma once

#include <cstdint>
#include <optional>

#include "sim/amd/wave.h"

namespace swell::sim::amd {

/// What a buffer descriptor's four registers say.
struct Buffer {
  std::uint64_t base = 0;
  std::uint32_t stride_bytes = 0;
  /// Bytes, or records for an access with an index and a stride.
  std::uint32_t range = 0;
};

Buffer read_descriptor(Wave& wave, const Operand& descriptor);

/// One lane's access to a buffer.
struct BufferAccess {
  int lane;
  std::optional<std::uint32_t> index;
  /// The lane's offset plus the instruction's.
  std::uint32_t offset;
  std::uint32_t scalar_offset;
  int bytes;
  bool writes;
};

/// The start of an access that reaches memory. The rest reads zero and writes nothing.
struct Reach {
  std::uint64_t address = 0;
  int bytes = 0;
  /// The range ends inside the next dword, so what that reads is not to be relied on.
  bool straddles = false;
};

/// Checks each dword against the range. Sources differ on whether hardware counts the scalar offset in that
/// check, so an access for which it matters is a fault.
Reach reach_of(const Wave& wave, const Buffer& buffer, const BufferAccess& access);

}  // namespace swell::sim::amd
