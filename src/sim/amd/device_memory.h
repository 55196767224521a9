#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "sim/amd/emulator.h"
#include "sim/amd/payload.h"
#include "sim/footprint.h"

namespace swell::sim::amd {

/// The host memory that a launch may reach. All host threads may use it at once.
class DeviceMemory {
 public:
  /// `code_base` is the host address of the code object's address 0.
  DeviceMemory(const std::vector<Tensor>& tensors, std::uint64_t code_base);

  std::uint64_t code_base() const { return code_base_; }

  /// Copies to `payload` from `offset` on. Bytes between a strided tensor's elements are poison; bytes
  /// outside every tensor are a fault, or poison too if `may_overrun`.
  void load(Wave& wave, int lane, std::uint64_t address, Payload& payload, int offset, int bytes,
            bool may_overrun = false) const;
  void store(Wave& wave, int lane, std::uint64_t address, const Payload& payload, int offset,
             int bytes) const;
  /// Gives the earlier contents.
  std::uint64_t update(Wave& wave, int lane, std::uint64_t address, const Atomic& atomic, std::uint64_t data,
                       std::uint64_t compared);

 private:
  struct Region {
    Tensor tensor;
    Footprint elements;
  };

  /// A region whose elements hold all of the bytes, a writable one if there is any; or null.
  const Region* find(std::uint64_t address, int bytes) const;
  void check_writable(const Wave& wave, int lane, std::uint64_t address, int bytes) const;
  [[noreturn]] void report(const Wave& wave, int lane, std::uint64_t address, int bytes) const;

  std::vector<Region> regions_;
  std::uint64_t code_base_;
  std::mutex atomics_;
};

}  // namespace swell::sim::amd
