#include "sim/amd/lds.h"

#include <algorithm>
#include <bit>

#include "sim/amd/timing.h"
#include "support/sizes.h"

namespace swell::sim::amd {

Lds::Lds(std::int64_t bytes, int waves)
    : bytes_(bytes), poison_(bytes, 0xFF), cells_(ceil_div(bytes, kCellBytes)), published_(waves) {}

Payload Lds::read(Wave& wave, std::uint32_t address, int bytes) {
  touch(wave, Kind::read, address, bytes);
  return peek(wave, address, bytes);
}

void Lds::write(Wave& wave, std::uint32_t address, int bytes, const Payload& payload) {
  touch(wave, Kind::write, address, bytes);
  poke(wave, address, bytes, payload);
}

Value Lds::update(Wave& wave, std::uint32_t address, const Atomic& atomic, Value data, Value compared) {
  if (address % atomic.bytes != 0) wave.fault("has LDS address {}, no multiple of {}", address, atomic.bytes);
  touch(wave, Kind::atomic, address, atomic.bytes);
  Payload payload = peek(wave, address, atomic.bytes);
  const Value old = payload.get(0, atomic.bytes);
  const bool poisoned = (old.poison | data.poison | compared.poison) != 0;
  payload.set(0, atomic.bytes, {atomic.combine(old.bits, data.bits, compared.bits), poisoned ? ~0ULL : 0});
  poke(wave, address, atomic.bytes, payload);
  return old;
}

void Lds::pass_barrier(std::span<const Wave> waves) {
  for (const Wave& wave : waves) published_[wave.index] = wave.finished;
}

void Lds::touch(const Wave& wave, Kind kind, std::uint32_t address, int bytes) {
  if (std::uint64_t{address} + bytes > bytes_.size()) {
    wave.fault("reaches {} bytes at LDS address {}, but the workgroup has {} bytes", bytes, address,
               bytes_.size());
  }
  const auto queue = static_cast<std::uint8_t>(*wave.current->queue);
  for (const std::uint32_t end = address + bytes; address < end;) {
    const int first = address % kCellBytes, count = std::min<int>(end - address, kCellBytes - first);
    touch_cell(wave, address / kCellBytes,
               {wave.current, wave.issued[queue], static_cast<std::uint16_t>(low_bits(count) << first),
                static_cast<std::uint8_t>(wave.index), queue, kind});
    address += count;
  }
}

void Lds::touch_cell(const Wave& wave, std::uint32_t cell, const Access& access) {
  std::vector<Access>& accesses = cells_[cell].accesses;
  std::erase_if(accesses, [&](Access& earlier) {
    if (earlier.ticket <= published_[earlier.wave][earlier.queue]) return true;
    const std::uint16_t common = earlier.bytes & access.bytes;
    if (common == 0) return false;
    const bool same_wave = earlier.wave == access.wave;
    if (same_wave && earlier.queue == access.queue) {
      // A queue keeps its order, so whatever is ordered after this access is after the earlier one too.
      if (earlier.kind == access.kind || access.kind == Kind::write) earlier.bytes &= ~common;
      return earlier.bytes == 0;
    }
    if (earlier.kind == access.kind && access.kind != Kind::write) return false;
    if (same_wave && earlier.ticket <= wave.finished[earlier.queue]) return false;

    const int first = cell * kCellBytes + std::countr_zero(common);
    const int last = first + std::countr_one<unsigned>(common >> std::countr_zero(common)) - 1;
    const std::string other = wave.program.describe(*earlier.instruction);
    if (same_wave) {
      wave.fault("touches LDS bytes {} to {} before a wait covers {}; it needs `{}`", first, last, other,
                 covering_wait(wave, static_cast<Queue>(earlier.queue), earlier.ticket));
    }
    wave.fault(
        "races on LDS bytes {} to {} with {} of wave {}: one wave must wait for its access, and then "
        "both pass a barrier, before the other starts",
        first, last, other, earlier.wave);
  });
  accesses.push_back(access);
}

Payload Lds::peek(Wave& wave, std::uint32_t address, int bytes) const {
  Payload payload;
  std::copy_n(&bytes_[address], bytes, payload.bytes.begin());
  std::copy_n(&poison_[address], bytes, payload.poison.begin());
  if (payload.poison != Payload().poison) {
    const Origin& stored = cells_[address / kCellBytes].origin;
    wave.origin = stored.reader != nullptr ? stored : Origin{wave.current, "LDS bytes that nothing wrote"};
  }
  return payload;
}

void Lds::poke(const Wave& wave, std::uint32_t address, int bytes, const Payload& payload) {
  std::copy_n(payload.bytes.begin(), bytes, &bytes_[address]);
  std::copy_n(payload.poison.begin(), bytes, &poison_[address]);
  if (std::any_of(&payload.poison[0], &payload.poison[0] + bytes,
                  [](std::uint8_t bits) { return bits != 0; })) {
    cells_[address / kCellBytes].origin = wave.origin;
  }
}

}  // namespace swell::sim::amd
