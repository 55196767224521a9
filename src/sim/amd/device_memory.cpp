#include "sim/amd/device_memory.h"

#include <algorithm>
#include <cstring>

namespace swell::sim::amd {
namespace {

ArrayView with_strides(ArrayView view) {
  if (!view.strides.empty()) return view;
  view.strides.assign(view.shape.size(), 1);
  for (std::size_t axis = view.shape.size(); axis > 1; --axis) {
    view.strides[axis - 2] = view.strides[axis - 1] * view.shape[axis - 1];
  }
  return view;
}

std::uint8_t* host(std::uint64_t address) { return reinterpret_cast<std::uint8_t*>(address); }

Manner manner_of(Coherence coherence, bool writes) {
  return {writes, coherence != Coherence::plain, coherence > Coherence::device};
}

}  // namespace

DeviceMemory::DeviceMemory(const std::vector<Tensor>& tensors, std::uint64_t code_base)
    : code_base_(code_base) {
  for (const bool writable : {true, false}) {
    for (const Tensor& tensor : tensors) {
      if (tensor.writable == writable) regions_.push_back({tensor, Footprint(with_strides(tensor.view))});
    }
  }
  for (Region& region : regions_) {
    region.can_race = std::ranges::any_of(regions_, [&](const Region& other) {
      return other.tensor.writable && other.elements.may_overlap(region.elements);
    });
  }
}

const DeviceMemory::Region* DeviceMemory::find(std::uint64_t address, int bytes) const {
  for (const Region& region : regions_) {
    if (region.elements.contains(static_cast<std::int64_t>(address), bytes)) return &region;
  }
  return nullptr;
}

void DeviceMemory::load(Wave& wave, int lane, std::uint64_t address, Payload& payload, int bytes,
                        Coherence coherence, bool may_overrun) {
  std::unique_lock lock(atomics_, std::defer_lock);
  if (coherence == Coherence::signal) {
    lock.lock();
    wave.order.acquire(wave, signals_[address]);
  }
  const auto copy = [&](int offset, int count) {
    const Region* region = find(address + offset, count);
    if (region == nullptr) return false;
    if (region->can_race)
      races_.touch(wave, manner_of(coherence, false), region->tensor, address + offset, count);
    std::memcpy(&payload.bytes[offset], host(address + offset), count);
    return true;
  };
  if (copy(0, bytes)) return;
  for (int i = 0; i < bytes; ++i) {
    if (copy(i, 1)) continue;
    const auto surrounds = [&](const Region& region) {
      return region.elements.distance_to(address + i) == 0;
    };
    if (!may_overrun && std::ranges::none_of(regions_, surrounds)) report(wave, lane, address, bytes);
    payload.poison[i] = 0xFF;
    wave.origin = {wave.current, "bytes that are no element of a tensor"};
  }
}

void DeviceMemory::store(Wave& wave, int lane, std::uint64_t address, const Payload& payload, int bytes,
                         Coherence coherence) {
  const Region& region = writable(wave, lane, address, bytes);
  for (int i = 0; i < bytes; ++i) wave.known({0, payload.poison[i]}, "as the data of a store");
  races_.touch(wave, manner_of(coherence, true), region.tensor, address, bytes);
  std::unique_lock lock(atomics_, std::defer_lock);
  if (coherence == Coherence::signal) {
    lock.lock();
    wave.order.release(wave, signals_[address] = {});
  }
  std::memcpy(host(address), payload.bytes.data(), bytes);
}

std::uint64_t DeviceMemory::update(Wave& wave, int lane, std::uint64_t address, const Atomic& atomic,
                                   std::uint64_t data, std::uint64_t compared) {
  if (address % atomic.bytes != 0)
    wave.fault("has an address in lane {} that is no multiple of {}", lane, atomic.bytes);
  const Manner manner = {true, true, true, atomic.compares()};
  // It goes piece by piece, where a piece is all of it unless it compares.
  const int piece = manner.compares ? 1 : atomic.bytes;
  const std::scoped_lock lock(atomics_);
  std::uint64_t old = 0;
  bool reaches_tensor = false;
  for (int i = 0; i < atomic.bytes; i += piece) {
    if (find(address + i, piece) == nullptr) continue;
    std::memcpy(reinterpret_cast<std::uint8_t*>(&old) + i, host(address + i), piece);
    reaches_tensor = true;
  }
  if (!reaches_tensor) report(wave, lane, address, atomic.bytes);
  const std::uint64_t updated = atomic.combine(old, data, compared);
  for (int i = 0; i < atomic.bytes; i += piece) {
    if (manner.compares && field(old ^ updated, 8 * i, 8) == 0) continue;
    races_.touch(wave, manner, writable(wave, lane, address + i, piece).tensor, address + i, piece);
    std::memcpy(host(address + i), reinterpret_cast<const std::uint8_t*>(&updated) + i, piece);
  }
  if (!atomic.adds_floats()) {
    Clock& signal = signals_[address];
    if (!wave.current->writes.empty()) wave.order.acquire(wave, signal);
    wave.order.release(wave, signal);
  }
  return old;
}

const DeviceMemory::Region& DeviceMemory::writable(const Wave& wave, int lane, std::uint64_t address,
                                                   int bytes) const {
  const Region* region = find(address, bytes);
  if (region == nullptr) report(wave, lane, address, bytes);
  if (!region->tensor.writable) wave.fault("changes '{}', which is only to be read", region->tensor.name);
  return *region;
}

void DeviceMemory::report(const Wave& wave, int lane, std::uint64_t address, int bytes) const {
  const auto distance = [&](const Region& region) { return region.elements.distance_to(address); };
  const Region& nearest = *std::ranges::min_element(regions_, {}, distance);
  const std::string access = fmt::format("reaches {} bytes outside every tensor, in lane {}", bytes, lane);
  constexpr std::uint64_t kReachOfOffsets = 1ULL << 33;
  if (distance(nearest) > kReachOfOffsets) wave.fault("{}: at address {:#x}", access, address);
  const ArrayView view = with_strides(nearest.tensor.view);
  wave.fault("{}: at byte {} of '{}', which is {}{} with strides {}", access,
             static_cast<std::int64_t>(address - reinterpret_cast<std::uint64_t>(view.data)),
             nearest.tensor.name, to_string(view.type), to_string(view.shape), to_string(view.strides));
}

}  // namespace swell::sim::amd
