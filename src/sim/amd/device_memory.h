#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "sim/amd/emulator.h"
#include "sim/amd/global_order.h"
#include "sim/amd/global_races.h"
#include "sim/amd/payload.h"
#include "sim/footprint.h"

namespace swell::sim::amd {

/// What the cache bits of a load or store make it.
enum class Coherence : std::uint8_t {
  plain,
  /// With `sc1`. It needs no write-back or invalidation, but is data, and must be ordered.
  device,
  /// With `sc0 sc1`, as LLVM spells a volatile access. It may overlap atomics and others of its kind.
  is_volatile,
  /// With `sc1`, of one number for the whole wave: a flag that orders other accesses.
  signal,
};

/// The host memory that a launch may reach. All host threads may use it at once.
class DeviceMemory {
 public:
  /// `code_base` is the host address of the code object's address 0.
  DeviceMemory(const std::vector<Tensor>& tensors, std::uint64_t code_base);

  std::uint64_t code_base() const { return code_base_; }

  /// Copies to `payload`. Bytes between a strided tensor's elements are poison; bytes
  /// outside every tensor are a fault, or poison too if `may_overrun`.
  void load(Wave& wave, int lane, std::uint64_t address, Payload& payload, int bytes, Coherence coherence,
            bool may_overrun = false);
  void store(Wave& wave, int lane, std::uint64_t address, const Payload& payload, int bytes,
             Coherence coherence);
  /// Gives the earlier contents. Integer atomics pass signals. The word of a compare-and-swap may hold bytes
  /// that are not to be written, if it leaves them as they are: that is how 16-bit atomics are done.
  std::uint64_t update(Wave& wave, int lane, std::uint64_t address, const Atomic& atomic, std::uint64_t data,
                       std::uint64_t compared);

 private:
  struct Region {
    Tensor tensor;
    Footprint elements;
    /// Whether the launch may write any of its bytes.
    bool can_race = false;
  };

  /// A region whose elements hold all of the bytes, a writable one if there is any; or null.
  const Region* find(std::uint64_t address, int bytes) const;
  const Region& writable(const Wave& wave, int lane, std::uint64_t address, int bytes) const;
  [[noreturn]] void report(const Wave& wave, int lane, std::uint64_t address, int bytes) const;

  std::vector<Region> regions_;
  std::uint64_t code_base_;
  GlobalRaces races_;
  /// Guards `signals_`, and the bytes of atomics and signals.
  std::mutex atomics_;
  /// By address: what a reader of its present value may conclude.
  std::unordered_map<std::uint64_t, Clock> signals_;
};

}  // namespace swell::sim::amd
