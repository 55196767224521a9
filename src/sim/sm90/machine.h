#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <vector>

#include "sim/global_memory.h"
#include "sim/interpreter.h"
#include "sim/memory.h"
#include "sim/shadow.h"

// The state of one cluster of an sm_90a chip. The numbers are those of the PTX ISA.

namespace swell::sim::sm90 {

inline constexpr int kLanes = 32;
inline constexpr LaneMask kAllLanes = 0xFFFF'FFFF;
inline constexpr int kWarpgroupWaves = 4;
/// The unit in which copies, swizzles and matrix descriptors count.
inline constexpr int kChunkBytes = 16;

/// One chunk of a copy. Only its first `valid` bytes exist in global memory.
struct Chunk {
  std::int64_t shared_address = 0;
  std::byte* global = nullptr;
  int valid = 0;
};

/// A copy that has started and has not yet moved anything.
struct PendingCopy {
  const ir::Op* op = nullptr;
  std::vector<Chunk> chunks;
  Event end;
  /// Of a load: what its issuer knew.
  Clock issued;
};

/// One lane's `tensor_store`s. An event's time is the number of its group.
struct StoreQueue {
  int component = 0;
  std::uint32_t committed = 0;
  std::deque<PendingCopy> pending;
};

/// A wave's share of a `wgmma` that has started and has not yet read anything.
struct PendingProduct {
  const ir::Op* op = nullptr;
  std::uint32_t group = 0;
  Value accumulator;
  /// Null if it is in shared memory.
  Value a;
  std::int64_t a_address = 0, b_address = 0;
  /// The operations that wrote the registers that it reads.
  std::vector<const ir::Op*> writers;
  std::shared_ptr<Elements> result;
};

struct ProductQueue {
  int component = 0;
  std::uint32_t committed = 0;
  /// Interpreter::steps at the last `wgmma_fence`.
  std::int64_t fenced_at = 0;
  std::deque<PendingProduct> pending;
};

struct Wave {
  enum class State : std::uint8_t { ready, at_barrier, at_mbarrier, exited };

  int number = 0;
  Interpreter interpreter;
  WaveOrder order;
  ProductQueue products;
  /// By lane.
  std::map<int, StoreQueue> stores;
  State state = State::ready;
  /// The operation that it runs or waits in.
  const ir::Op* op = nullptr;
  /// Of the mbarrier that it waits for, or the id of the barrier.
  std::int64_t awaited_address = 0;
  /// How many of its warpgroup's joint operations it has run.
  std::size_t joint_count = 0;
};

/// The waves that have reached a barrier.
struct Rendezvous {
  std::vector<Wave*> waiting;
  /// The waves that arrived and went on, by number.
  std::vector<int> passed;
  std::size_t expected = 0;
  Clock clock;
};

struct Mbarrier {
  std::int64_t arrivals = 0, missing_arrivals = 0, missing_bytes = 0;
  std::int64_t completed_phases = 0;
  /// What has been released to it: so far, and when the last phase completed.
  Clock released, completed;
  /// The waits that have passed since then.
  std::vector<Touch> passed;
  /// An event's time is the number of its copy.
  Event last_load;
  std::deque<PendingCopy> loads;
};

/// An operation that all waves of a warpgroup must run, with the same addresses.
struct JointOperation {
  const ir::Op* op = nullptr;
  std::array<std::int64_t, 2> addresses{};

  bool operator==(const JointOperation&) const = default;
};

struct Workgroup {
  std::int64_t number = 0;
  SharedMemory shared;
  Shadow shadow;
  std::vector<Wave> waves;
  /// By id, and by address.
  std::map<int, Rendezvous> barriers;
  std::map<std::int64_t, Mbarrier> mbarriers;
  /// By warpgroup.
  std::map<int, std::vector<JointOperation>> joint_operations;
  /// What must be over before it exits: the latest of each component.
  std::map<int, Touch> obligations;
  bool exited = false;
  std::vector<Acquisition> acquisitions;
};

struct Cluster {
  const Program& program;
  GlobalMemory& global;
  std::int64_t workgroup_count = 0;
  std::vector<Workgroup> workgroups;
  Rendezvous barrier;
  /// How many components of clocks are taken.
  int components = 0;
};

}  // namespace swell::sim::sm90
