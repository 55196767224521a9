#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "sim/amd/emulator.h"
#include "sim/amd/global_order.h"
#include "sim/amd/wave.h"

namespace swell::sim::amd {

/// How an access takes part in races.
struct Manner {
  bool writes = false;
  /// It goes past the caches that other workgroups do not share.
  bool coherent = false;
  /// Two such accesses never race.
  bool atomic = false;
  /// A compare-and-swap, whose loop starts from a plain load that may be stale.
  bool compares = false;
};

/// Finds bytes that one workgroup writes and another touches with nothing to order the two, in whichever
/// order the workgroups run. All host threads may use it at once.
class GlobalRaces {
 public:
  /// Records an access of the wave's current instruction to `tensor`. A fault if it races.
  void touch(const Wave& wave, Manner manner, const Tensor& tensor, std::uint64_t address, int bytes);

 private:
  static constexpr int kCellBytes = 64, kStripes = 64;

  struct Access {
    const Instruction* instruction;
    WaveId wave;
    std::int64_t ticket;
    /// One bit for each byte of the cell.
    std::uint64_t bytes;
    Manner manner;
  };

  /// Apart, so that the many reads or atomics of one place need not look at each other.
  struct Cell {
    std::vector<Access> reads, writes, atomics;
  };

  struct Stripe {
    std::mutex mutex;
    std::unordered_map<std::uint64_t, Cell> cells;
  };

  /// What is missing for `later` to come after `earlier`, or null.
  static const char* missing_order(const Wave& wave, const Access& earlier, const Access& later);
  void touch_cell(const Wave& wave, const Tensor& tensor, std::uint64_t number, const Access& access);

  std::array<Stripe, kStripes> stripes_;
};

}  // namespace swell::sim::amd
