// Global, flat, scratch and buffer instructions.

#include <algorithm>
#include <bit>

#include "sim/amd/buffer.h"
#include "sim/amd/device_memory.h"
#include "sim/amd/lds.h"

namespace swell::sim::amd {
namespace {

enum class Space : std::uint8_t { global, flat, scratch, buffer };

constexpr std::array<std::string_view, 4> kPrefixes = {"global_", "flat_", "scratch_", "buffer_"};

/// The operands that make up an address.
struct Addressing {
  Space space;
  Operand lanes, scalar, descriptor;
  std::int64_t offset = 0;
  bool has_index = false, has_offset = false;
  bool sc0 = false, sc1 = false;
};

/// Reads the address's operands. Stores to all but buffers have their data between the first and the rest.
Addressing bind_address(Instruction& instruction, Space space, std::size_t first, std::size_t rest) {
  Addressing addressing{space};
  if (space == Space::buffer) {
    addressing.descriptor = instruction.read(instruction.operand(rest++));
    addressing.has_index = instruction.take_flag("idxen");
    addressing.has_offset = instruction.take_flag("offen");
  }
  addressing.lanes = instruction.read(instruction.operand(first));
  if (space != Space::flat) addressing.scalar = instruction.read(instruction.operand(rest));
  addressing.offset = instruction.take_number("offset");
  addressing.sc0 = instruction.take_flag("sc0");
  addressing.sc1 = instruction.take_flag("sc1");
  instruction.traits.has_scalar_offset = space == Space::buffer && addressing.scalar.is_register();
  return addressing;
}

/// One execution's way to memory.
class Port {
 public:
  Port(Wave& wave, const Addressing& addressing) : wave_(wave), addressing_(addressing) {
    if (wave.exec() == 0) return;
    scalar_ = wave.known(wave.get(addressing.scalar), "in an address");
    if (addressing.space == Space::buffer) buffer_ = read_descriptor(wave, addressing.descriptor);
    if (!addressing.sc1) return;
    const int first = std::countr_zero(wave.exec());
    for_each_lane(wave.exec(), [&](int lane) {
      one_address_ =
          one_address_ && wave.get(addressing.lanes, lane).bits == wave.get(addressing.lanes, first).bits;
    });
  }

  Reach locate(int lane, int bytes, bool writes) const {
    const std::uint64_t own = wave_.known(wave_.get(addressing_.lanes, lane), "in an address");
    if (addressing_.space != Space::buffer) return {scalar_ + own + addressing_.offset, bytes};
    const std::uint32_t offset =
        (addressing_.has_offset ? own >> (addressing_.has_index ? 32 : 0) : 0) + addressing_.offset;
    const auto index = addressing_.has_index ? std::optional<std::uint32_t>(own) : std::nullopt;
    return reach_of(wave_, buffer_,
                    {lane, index, offset, static_cast<std::uint32_t>(scalar_), bytes, writes});
  }

  Payload load(int lane, int bytes) const {
    const Reach reach = locate(lane, bytes, false);
    Payload payload;
    if (addressing_.space == Space::scratch) {
      const Word* stored = scratch(lane, reach);
      for (int i = 0; i < bytes; ++i) payload.set(i, 1, {stored[i].bits, stored[i].poison});
      if (payload.poison != Payload().poison)
        wave_.origin = {wave_.current, "undefined bytes of scratch memory"};
      return payload;
    }
    if (reach.bytes > 0)
      wave_.memory.load(wave_, lane, reach.address, payload, reach.bytes, coherence(bytes));
    if (reach.straddles) {
      payload.set(reach.bytes, std::min(bytes, 4), {0, ~0ULL});
      wave_.origin = {wave_.current, "a dword that is partly outside its buffer's range"};
    }
    return payload;
  }

  void store(int lane, int bytes, const Payload& payload) const {
    const Reach reach = locate(lane, bytes, true);
    if (addressing_.space == Space::scratch) {
      Word* stored = scratch(lane, reach);
      for (int i = 0; i < bytes; ++i) stored[i] = {payload.bytes[i], payload.poison[i]};
    } else if (reach.bytes > 0) {
      wave_.memory.store(wave_, lane, reach.address, payload, reach.bytes, coherence(bytes));
    }
  }

 private:
  Coherence coherence(int bytes) const {
    if (!addressing_.sc1) return Coherence::plain;
    if (one_address_ && bytes <= 8) return Coherence::signal;
    return addressing_.sc0 ? Coherence::is_volatile : Coherence::device;
  }

  Word* scratch(int lane, const Reach& reach) const {
    const std::int64_t size = wave_.program.kernel.scratch_bytes,
                       offset = static_cast<std::uint32_t>(reach.address);
    if (offset + reach.bytes > size) {
      wave_.fault("reaches {} bytes at scratch address {}, but a lane has {} bytes", reach.bytes, offset,
                  size);
    }
    return &wave_.scratch[lane * size + offset];
  }

  Wave& wave_;
  const Addressing& addressing_;
  std::uint64_t scalar_ = 0;
  Buffer buffer_;
  bool one_address_ = true;
};

Action bind_load(Instruction& instruction, Space space, Packing packing) {
  const Operand data = instruction.write(instruction.operand(0));
  return [=, addressing = bind_address(instruction, space, 1, 2)](Wave& wave) {
    const Port port(wave, addressing);
    for_each_lane(wave.exec(), [&](int lane) {
      to_registers(wave, data.first, lane, packing, port.load(lane, packing.bytes));
    });
  };
}

Action bind_direct_copy(Instruction& instruction, Space space, Packing packing) {
  if (packing.is_signed || packing.half) throw Unsupported{"this kind of direct copy"};
  const Operand m0 = instruction.read(registers(kM0, 1), Use::Role::copy_base);
  return [=, addressing = bind_address(instruction, space, 0, 1)](Wave& wave) {
    const Port port(wave, addressing);
    // Narrow loads fill a dword, and three dwords leave the fourth alone.
    const int pitch = packing.bytes <= 4 ? 4 : 16;
    for_each_lane(wave.exec(), [&](int lane) {
      const std::uint32_t base = wave.known(wave.get(m0), "in an address") + addressing.offset;
      wave.lds.write(wave, base + lane * pitch, std::max(packing.bytes, 4), port.load(lane, packing.bytes));
    });
  };
}

Action bind_store(Instruction& instruction, Space space, Packing packing) {
  const bool data_first = space == Space::buffer;
  const Operand data = instruction.read(instruction.operand(data_first ? 0 : 1), Use::Role::store_data);
  return [=, addressing = bind_address(instruction, space, data_first ? 1 : 0, 2)](Wave& wave) {
    const Port port(wave, addressing);
    for_each_lane(wave.exec(), [&](int lane) {
      port.store(lane, packing.bytes, from_registers(wave, data.first, lane, packing));
    });
  };
}

Action bind_atomic(Instruction& instruction, Space space, const Atomic& atomic) {
  const bool returns = instruction.take_flag("sc0");
  const bool is_buffer = space == Space::buffer;
  const std::size_t first = is_buffer || returns ? 1 : 0;
  const Operand data =
      instruction.read(instruction.operand(is_buffer ? 0 : first + 1), Use::Role::store_data);
  const Operand result =
      returns ? instruction.write(registers(instruction.operand(0).first, atomic.bytes / 4)) : Operand();
  const Addressing addressing = bind_address(instruction, space, first, is_buffer ? 2 : first + 2);
  return [=](Wave& wave) {
    const Port port(wave, addressing);
    for_each_lane(wave.exec(), [&](int lane) {
      const Reach reach = port.locate(lane, atomic.bytes, true);
      const Payload given = from_registers(wave, data.first, lane, {4 * data.count});
      const auto operand = [&](int place) {
        return wave.known(given.get(place * atomic.bytes, atomic.bytes), "as the data of an atomic");
      };
      const bool in_range = reach.bytes == atomic.bytes;
      wave.set(
          result, lane,
          {in_range ? wave.memory.update(wave, lane, reach.address, atomic, operand(0), operand(1)) : 0});
    });
  };
}

/// Without sc1 they do not reach past the die.
Action bind_cache_control(Instruction& instruction, bool invalidates) {
  instruction.take("sc0");
  if (!instruction.take_flag("sc1")) return [](Wave&) {};
  if (invalidates) return [](Wave& wave) { wave.order.invalidate(wave); };
  return [](Wave& wave) { wave.order.write_back(wave); };
}

}  // namespace

Action bind_vector_memory(Instruction& instruction, const Chip&) {
  std::string_view name = instruction.name;
  const auto* prefix =
      std::ranges::find_if(kPrefixes, [&](std::string_view start) { return consume(name, start); });
  if (prefix == kPrefixes.end()) return {};
  const auto space = static_cast<Space>(prefix - kPrefixes.begin());
  instruction.unit = Unit::vector_memory;
  instruction.queue = Queue::vector_memory;
  instruction.take("nt");
  if (name == "inv" || name == "wbl2") return bind_cache_control(instruction, name == "inv");

  if (consume(name, "atomic_")) {
    const Atomic* atomic = find_atomic(&Atomic::global_name, name);
    return atomic != nullptr ? bind_atomic(instruction, space, *atomic) : Action();
  }
  const bool direct =
      consume(name, "load_lds_") || (name.starts_with("load_") && instruction.take_flag("lds"));
  const bool loads = consume(name, "load_") || direct;
  const std::optional<Packing> packing = loads || consume(name, "store_") ? find_packing(name) : std::nullopt;
  if (!packing) return {};
  return (direct ? bind_direct_copy : loads ? bind_load : bind_store)(instruction, space, *packing);
}

}  // namespace swell::sim::amd
