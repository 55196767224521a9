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

}  // namespace

DeviceMemory::DeviceMemory(const std::vector<Tensor>& tensors, std::uint64_t code_base)
    : code_base_(code_base) {
  for (const bool writable : {true, false}) {
    for (const Tensor& tensor : tensors) {
      if (tensor.writable == writable) regions_.push_back({tensor, Footprint(with_strides(tensor.view))});
    }
  }
}

const DeviceMemory::Region* DeviceMemory::find(std::uint64_t address, int bytes) const {
  for (const Region& region : regions_) {
    if (region.elements.contains(static_cast<std::int64_t>(address), bytes)) return &region;
  }
  return nullptr;
}

void DeviceMemory::load(Wave& wave, int lane, std::uint64_t address, Payload& payload, int offset, int bytes,
                        bool may_overrun) const {
  if (find(address, bytes) != nullptr) {
    std::memcpy(&payload.bytes[offset], host(address), bytes);
    return;
  }
  for (int i = 0; i < bytes; ++i) {
    if (find(address + i, 1) != nullptr) {
      payload.bytes[offset + i] = *host(address + i);
      continue;
    }
    const auto surrounds = [&](const Region& region) {
      return region.elements.distance_to(address + i) == 0;
    };
    if (!may_overrun && std::ranges::none_of(regions_, surrounds)) report(wave, lane, address, bytes);
    payload.poison[offset + i] = 0xFF;
    wave.origin = {wave.current, "bytes that are no element of a tensor"};
  }
}

void DeviceMemory::store(Wave& wave, int lane, std::uint64_t address, const Payload& payload, int offset,
                         int bytes) const {
  check_writable(wave, lane, address, bytes);
  for (int i = offset; i < offset + bytes; ++i) wave.known({0, payload.poison[i]}, "as the data of a store");
  std::memcpy(host(address), &payload.bytes[offset], bytes);
}

std::uint64_t DeviceMemory::update(Wave& wave, int lane, std::uint64_t address, const Atomic& atomic,
                                   std::uint64_t data, std::uint64_t compared) {
  check_writable(wave, lane, address, atomic.bytes);
  if (address % atomic.bytes != 0)
    wave.fault("has an address in lane {} that is no multiple of {}", lane, atomic.bytes);
  const std::scoped_lock lock(atomics_);
  std::uint64_t old = 0;
  std::memcpy(&old, host(address), atomic.bytes);
  const std::uint64_t updated = atomic.combine(old, data, compared);
  std::memcpy(host(address), &updated, atomic.bytes);
  return old;
}

void DeviceMemory::check_writable(const Wave& wave, int lane, std::uint64_t address, int bytes) const {
  const Region* region = find(address, bytes);
  if (region == nullptr) report(wave, lane, address, bytes);
  if (!region->tensor.writable) wave.fault("changes '{}', which is only to be read", region->tensor.name);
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
