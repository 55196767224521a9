#pragma once

#include <bit>
#include <cstdint>
#include <vector>

// Happens-before, by vector clocks. Each lane has a component, and so has each queue of asynchronous work.

namespace swell::sim {

/// Bit i stands for lane i.
using LaneMask = std::uint64_t;

/// Calls `visit` with the number of each lane in `lanes`.
template <class Visit>
void for_each_lane(LaneMask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

inline LaneMask only_lane(int lane) { return LaneMask{1} << lane; }

/// Something that some lanes of a wave did, or a piece of asynchronous work.
struct Event {
  /// Lane i's component is this plus i.
  int component = 0;
  /// From 1 up.
  std::uint32_t time = 0;
  LaneMask lanes = 1;
};

/// For each component, the time up to which its events are known to be over.
class Clock {
 public:
  void add(const Event& event);
  void join(const Clock& other);
  /// Those of the event's lanes whose part is over.
  LaneMask seen(const Event& event) const;
  bool covers(const Event& event) const { return seen(event) == event.lanes; }

 private:
  std::vector<std::uint32_t> times_;
};

/// What each lane of one wave knows to be over. Lanes know nothing of each other until they synchronize.
class WaveOrder {
 public:
  /// Each lane has a component for its accesses and one for its fences.
  static constexpr int kComponentsPerLane = 2;

  WaveOrder(int first_component, int lanes);

  LaneMask all_lanes() const { return ~LaneMask{0} >> (64 - lanes_); }
  /// What `lanes` are doing now.
  Event now(LaneMask lanes) const { return {first_component_, time_, lanes}; }

  /// Whether `event` happens before what each of `observers` does now.
  bool has_seen(LaneMask observers, const Event& event) const;
  /// The same for a `fence` by each of the lanes of `event`, a wave's, after it.
  bool has_seen_fence_after(LaneMask observers, const Event& event) const;

  /// Adds to `clock` all that `lanes` have done and know.
  void release(LaneMask lanes, Clock& clock);
  void acquire(LaneMask lanes, const Clock& clock);
  /// `lanes` have waited for `event`.
  void acquire(LaneMask lanes, const Event& event);
  /// Every lane learns what every other has done and knows.
  void synchronize();
  /// Makes the earlier writes of `lanes` fit for asynchronous engines to see.
  void fence(LaneMask lanes);

 private:
  /// Lanes that know the same. There is seldom more than one or two.
  struct Group {
    LaneMask lanes;
    Clock clock;
  };

  int first_component_, lanes_;
  std::uint32_t time_ = 1;
  std::vector<std::uint32_t> fence_times_;
  std::vector<Group> groups_;
};

}  // namespace swell::sim
