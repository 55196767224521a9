#include "sim/amd/buffer.h"

#include <algorithm>

namespace swell::sim::amd {

Buffer read_descriptor(Wave& wave, const Operand& descriptor) {
  constexpr const char* kUse = "in a buffer descriptor";
  const std::uint64_t low = wave.known(wave.get(registers(descriptor.first, 2)), kUse);
  const std::uint64_t high = wave.known(wave.get(registers(descriptor.first + 2, 2)), kUse);
  const Buffer buffer = {field(low, 0, 48), static_cast<std::uint32_t>(field(low, 48, 14)),
                         static_cast<std::uint32_t>(high)};
  const bool swizzles = field(low, 63, 1) != 0, adds_lane = field(high, 32 + 23, 1) != 0;
  if (swizzles || adds_lane) wave.refuse("a buffer descriptor that swizzles or adds the lane's number");
  if (field(high, 32 + 15, 4) == 0 && buffer.range != 0 && wave.current->unit == Unit::vector_memory) {
    wave.fault("has a descriptor whose data format is 0, which means invalid; its last word may be 0x20000");
  }
  return buffer;
}

Reach reach_of(const Wave& wave, const Buffer& buffer, const BufferAccess& access) {
  const std::uint64_t record = std::uint64_t{access.index.value_or(0)} * buffer.stride_bytes;
  const std::uint64_t address = buffer.base + record + access.offset + access.scalar_offset;
  if (access.index && buffer.stride_bytes != 0)
    return {address, *access.index < buffer.range ? access.bytes : 0};

  const auto bytes_in_range = [&](std::int64_t offset) {
    return static_cast<int>(std::clamp<std::int64_t>(buffer.range - offset, 0, access.bytes));
  };
  const int inside = bytes_in_range(access.offset);
  if (inside != bytes_in_range(std::int64_t{access.offset} + access.scalar_offset)) {
    wave.fault(
        "depends on whether the range check counts the scalar offset: lane {} has {} bytes at offset {}, "
        "the scalar offset is {} and the range is {}; move the base and shrink the range instead",
        access.lane, access.bytes, access.offset, access.scalar_offset, buffer.range);
  }
  const int partial = inside % std::min(access.bytes, 4);
  if (partial != 0 && access.writes) {
    wave.fault(
        "writes a dword that is partly outside its buffer's range: lane {} has {} bytes at offset {} of {}",
        access.lane, access.bytes, access.offset, buffer.range);
  }
  return {address, inside - partial, partial != 0};
}

}  // namespace swell::sim::amd
