#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

// What orders one workgroup's global accesses before another's: LLVM's AMDGPUUsage, "Memory Model GFX942".

namespace swell::sim::amd {

struct Wave;

/// How far one wave's vector memory instructions are known to have come, by their tickets.
struct Progress {
  std::int64_t finished = -1;
  /// A `buffer_wbl2 sc1` has taken these out of the die's L2.
  std::int64_t written_back = -1;
  /// The one instruction whose signal was seen. It has finished, though earlier ones may not have.
  std::int64_t signal = -1;

  void join(const Progress& other);
};

/// A wave's number in the launch.
using WaveId = std::int64_t;
inline constexpr int kMaxWaves = 16;
WaveId id_of(const Wave& wave);

using Clock = std::map<WaveId, Progress>;
void join(Clock& into, const Clock& other);

/// What the waves of one workgroup know of every wave's progress. A wave learns by its own waits, from the
/// signals that it reads, and from its workgroup at barriers.
class GlobalOrder {
 public:
  explicit GlobalOrder(int waves) : waves_(waves) {}

  // These four act for the wave's current instruction.

  /// `buffer_wbl2 sc1`. It covers the wave's earlier stores, and other waves' from before the last barrier.
  void write_back(const Wave& wave);
  /// `buffer_inv sc1`.
  void invalidate(const Wave& wave);
  /// Adds to `signal` all that a reader of it may conclude.
  void release(const Wave& wave, Clock& signal);
  /// Takes effect once a wait covers the instruction.
  void acquire(const Wave& wave, const Clock& signal);

  void pass_barrier(std::span<const Wave> waves);

  Progress known(const Wave& wave, WaveId other);
  /// What was known when the caches were last invalidated, and so is what a plain load sees.
  Progress fresh(const Wave& wave, WaveId other) const;

 private:
  struct Knowledge {
    Clock known, fresh;
  };
  struct Pending {
    std::int64_t ticket;
    Clock clock;
  };
  /// `own` is what the wave has learnt since the last barrier.
  struct WaveState {
    Knowledge own;
    std::vector<Pending> pending;
    std::int64_t issued_at_barrier = 0;
  };

  /// The wave's own knowledge, with what its waits have brought.
  Knowledge& settle(const Wave& wave);
  /// Where what the current instruction brings is kept until its wait.
  Clock& pending(const Wave& wave);

  Knowledge common_;
  std::vector<WaveState> waves_;
};

}  // namespace swell::sim::amd
