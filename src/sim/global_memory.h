#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "sim/footprint.h"
#include "sim/memory.h"
#include "sim/program.h"
#include "sim/shadow.h"

namespace swell::sim {

/// Checks a launch's accesses to its buffers. All host threads may use it at once.
class GlobalMemory {
 public:
  explicit GlobalMemory(const Program& program);

  /// The bytes at `address`. A fault unless all are elements of `buffer` and the address is aligned.
  std::byte* locate(const Touch& touch, int buffer, std::int64_t address, std::int64_t bytes,
                    std::int64_t alignment) const;

  /// Records an access that `locate` has accepted. A fault if it races.
  void record(const Touch& touch, const Issuer& issuer, int buffer, std::int64_t address, std::int64_t bytes);

  /// Runs an atomic `update` that releases `own` at the address, and gives all that was released there
  /// before.
  std::vector<Released> synchronize(std::int64_t address, Released own, const std::function<void()>& update);

  /// Does a load or a store. The parts of a split sum keep their poison, since they are no result yet.
  Number access_partial_sum(const ir::Op& op, std::byte* address, Scalar type, const Number& operand);

  /// The address of the buffer's first element.
  std::int64_t address_of(int buffer) const;

 private:
  static constexpr std::int64_t kPageBytes = 4096;
  static constexpr std::size_t kStripes = 64;

  /// Shadows by page. They go by address, since two buffers may be the same memory.
  struct Stripe {
    std::mutex mutex;
    std::unordered_map<std::int64_t, Shadow> pages;
  };

  const Program& program_;
  std::vector<Footprint> footprints_;
  /// By buffer: whether the kernel may write any of its bytes.
  std::vector<bool> can_race_;
  std::array<Stripe, kStripes> stripes_;
  std::mutex released_mutex_;
  std::unordered_map<std::int64_t, std::vector<Released>> released_;
  std::mutex poison_mutex_;
  std::unordered_map<const std::byte*, Poison> poison_;
};

}  // namespace swell::sim
