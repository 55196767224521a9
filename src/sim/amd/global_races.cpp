#include "sim/amd/global_races.h"

#include <algorithm>
#include <bit>

#include "sim/shadow.h"

namespace swell::sim::amd {

void GlobalRaces::touch(const Wave& wave, Manner manner, const Tensor& tensor, std::uint64_t address,
                        int bytes) {
  // A scalar load has no ticket in this queue, and counts as finished with what was.
  constexpr int kQueue = static_cast<int>(Queue::vector_memory);
  const std::int64_t ticket =
      (wave.current->unit == Unit::vector_memory ? wave.issued : wave.finished)[kQueue];
  for (const std::uint64_t end = address + bytes; address < end;) {
    const int first = address % kCellBytes, count = std::min<int>(end - address, kCellBytes - first);
    touch_cell(wave, tensor, address / kCellBytes,
               {wave.current, id_of(wave), ticket, low_bits(count) << first, manner});
    address += count;
  }
}

const char* GlobalRaces::missing_order(const Wave& wave, const Access& earlier, const Access& later) {
  const Manner first = earlier.manner, second = later.manner;
  if (earlier.wave / kMaxWaves == wave.workgroup || (first.atomic && second.atomic)) return nullptr;
  const Manner writer = first.writes ? first : second;
  if (!(first.writes && second.writes) && (!writer.writes || writer.compares)) return nullptr;
  const auto finished_in = [&](const Progress& progress) {
    return earlier.ticket <= progress.finished || earlier.ticket == progress.signal;
  };
  const auto visible_in = [&](const Progress& progress) {
    return first.writes && !first.coherent ? earlier.ticket <= progress.written_back : finished_in(progress);
  };
  const Progress known = wave.order.known(wave, earlier.wave);
  if (!finished_in(known)) {
    return "one workgroup must wait for its access and then signal with an atomic, and the other must wait "
           "for that signal; a barrier passes either step between a workgroup's waves";
  }
  if (!visible_in(known)) {
    return "that store may still be in its die's L2; give it `sc1`, or put `buffer_wbl2 sc1` and a wait "
           "before the signal";
  }
  if (second.writes || second.coherent) return nullptr;
  if (later.instruction->unit == Unit::scalar_memory) return "the scalar cache is not kept coherent";
  if (visible_in(wave.order.fresh(wave, earlier.wave))) return nullptr;
  return "this load may hit a stale cache line; give it `sc1`, or put `buffer_inv sc1` after the wait for "
         "the signal";
}

void GlobalRaces::touch_cell(const Wave& wave, const Tensor& tensor, std::uint64_t number,
                             const Access& access) {
  Stripe& stripe = stripes_[number % kStripes];
  const std::scoped_lock lock(stripe.mutex);
  Cell& cell = stripe.cells[number];
  const Manner manner = access.manner;
  std::vector<Access>& own = manner.atomic ? cell.atomics : manner.writes ? cell.writes : cell.reads;
  for (std::vector<Access>* list : {&cell.writes, &cell.reads, &cell.atomics}) {
    if (list == &own && list != &cell.writes) continue;
    std::erase_if(*list, [&](Access& earlier) {
      const std::uint64_t common = earlier.bytes & access.bytes;
      if (common == 0) return false;
      if (const char* missing = missing_order(wave, earlier, access)) {
        wave.fault("races on byte {} of '{}' with {} in {}: {}",
                   static_cast<std::int64_t>(number * kCellBytes + std::countr_zero(common) -
                                             reinterpret_cast<std::uint64_t>(tensor.view.data)),
                   tensor.name, wave.program.describe(*earlier.instruction),
                   name_of_wave(earlier.wave / kMaxWaves, earlier.wave % kMaxWaves), missing);
      }
      // What is ordered after this store is after the earlier access too.
      if (&own == &cell.writes) earlier.bytes &= ~common;
      return earlier.bytes == 0;
    });
  }
  Access* last = own.empty() ? nullptr : &own.back();
  if (last != nullptr && last->wave == access.wave && last->ticket == access.ticket &&
      last->instruction == access.instruction) {
    last->bytes |= access.bytes;
  } else {
    own.push_back(access);
  }
}

}  // namespace swell::sim::amd
