// The ds_ instructions that reach memory.

#include "sim/amd/lds.h"

namespace swell::sim::amd {
namespace {

std::uint32_t address_in(Wave& wave, const Operand& address, int lane) {
  return wave.known(wave.get(address, lane), "in an address");
}

/// The byte offset of each of the one or two pieces that an instruction moves for a lane.
std::vector<std::uint32_t> take_offsets(Instruction& instruction, std::uint32_t pair_unit) {
  if (pair_unit == 0) return {static_cast<std::uint32_t>(instruction.take_number("offset"))};
  return {static_cast<std::uint32_t>(instruction.take_number("offset0") * pair_unit),
          static_cast<std::uint32_t>(instruction.take_number("offset1") * pair_unit)};
}

Action bind_read(Instruction& instruction, Packing packing, const std::vector<std::uint32_t>& offsets) {
  const Operand data = instruction.write(instruction.operand(0)),
                address = instruction.read(instruction.operand(1));
  return [=](Wave& wave) {
    for_each_lane(wave.exec(), [&](int lane) {
      const std::uint32_t base = address_in(wave, address, lane);
      for (int first = data.first; const std::uint32_t offset : offsets) {
        to_registers(wave, first, lane, packing, wave.lds.read(wave, base + offset, packing.bytes));
        first += packing.bytes / 4;
      }
    });
  };
}

Action bind_write(Instruction& instruction, Packing packing, const std::vector<std::uint32_t>& offsets) {
  const Operand address = instruction.read(instruction.operand(0));
  std::vector<int> data(offsets.size());
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = instruction.read(instruction.operand(i + 1)).first;
  return [=](Wave& wave) {
    for_each_lane(wave.exec(), [&](int lane) {
      const std::uint32_t base = address_in(wave, address, lane);
      for (std::size_t i = 0; i < offsets.size(); ++i) {
        wave.lds.write(wave, base + offsets[i], packing.bytes, from_registers(wave, data[i], lane, packing));
      }
    });
  };
}

/// Each 16 lanes read 8 bytes apiece, which in lane order form rows of 16 elements. Lane i gets column i.
Action bind_transposing_read(Instruction& instruction, int element_bits) {
  constexpr int kGroup = 16, kBytes = 8;
  const Operand data = instruction.write(instruction.operand(0)),
                address = instruction.read(instruction.operand(1));
  const std::uint32_t offset = instruction.take_number("offset");
  return [=](Wave& wave) {
    if (wave.exec() == 0) return;
    if (~wave.exec() != 0) wave.fault("needs all lanes active, but EXEC is {:#x}", wave.exec());
    std::array<Value, kLanes> loaded;
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::uint32_t place = address_in(wave, address, lane) + offset;
      if (place % kBytes != 0)
        wave.fault("has LDS address {} in lane {}, no multiple of {}", place, lane, kBytes);
      loaded[lane] = wave.lds.read(wave, place, kBytes).get(0, kBytes);
    }
    const int per_lane = 8 * kBytes / element_bits;
    for (int lane = 0; lane < kLanes; ++lane) {
      Value column;
      for (int row = 0; row < per_lane; ++row) {
        const int element = row * kGroup + lane % kGroup, shift = element % per_lane * element_bits;
        const Value& source = loaded[lane / kGroup * kGroup + element / per_lane];
        column.bits |= field(source.bits, shift, element_bits) << row * element_bits;
        column.poison |= field(source.poison, shift, element_bits) << row * element_bits;
      }
      wave.set(data, lane, column);
    }
  };
}

Action bind_atomic(Instruction& instruction, std::string name) {
  constexpr std::string_view kReturns = "_rtn";
  const std::size_t marker = name.find(kReturns), first = marker == std::string::npos ? 0 : 1;
  if (first == 1) name.erase(marker, kReturns.size());
  const Atomic* atomic = find_atomic(&Atomic::lds_name, name);
  if (atomic == nullptr) return {};
  const Operand result = first == 1 ? instruction.write(instruction.operand(0)) : Operand();
  const Operand address = instruction.read(instruction.operand(first));
  // Unlike in global memory, the value to compare with comes first.
  const Operand compared = instruction.read(instruction.operand(first + 1));
  const Operand data = instruction.read(instruction.operands.back());
  const std::uint32_t offset = instruction.take_number("offset");
  return [=](Wave& wave) {
    for_each_lane(wave.exec(), [&](int lane) {
      const std::uint32_t place = address_in(wave, address, lane) + offset;
      wave.set(result, lane,
               wave.lds.update(wave, place, *atomic, wave.get(data, lane), wave.get(compared, lane)));
    });
  };
}

}  // namespace

Action bind_lds(Instruction& instruction, const Chip&) {
  std::string_view name = instruction.name;
  if (!consume(name, "ds_")) return {};
  instruction.unit = Unit::lds;
  instruction.queue = Queue::lds;
  if (consume(name, "read_b64_tr_b")) return bind_transposing_read(instruction, parse_integer(name));
  const bool reads = consume(name, "read");
  if (!reads && !consume(name, "write")) return bind_atomic(instruction, std::string(name));
  const int pair_stride = consume(name, "2st64") ? 64 : consume(name, "2") ? 1 : 0;
  const std::optional<Packing> packing = consume(name, "_") ? find_packing(name) : std::nullopt;
  if (!packing) return {};
  return (reads ? bind_read : bind_write)(instruction, *packing,
                                          take_offsets(instruction, pair_stride * packing->bytes));
}

}  // namespace swell::sim::amd
