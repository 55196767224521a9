#include "sim/order.h"

#include <algorithm>

namespace swell::sim {

void Clock::add(const Event& event) {
  times_.resize(std::max<std::size_t>(times_.size(), event.component + std::bit_width(event.lanes)));
  for_each_lane(event.lanes, [&](int lane) {
    times_[event.component + lane] = std::max(times_[event.component + lane], event.time);
  });
}

void Clock::join(const Clock& other) {
  times_.resize(std::max(times_.size(), other.times_.size()));
  for (std::size_t i = 0; i < other.times_.size(); ++i) times_[i] = std::max(times_[i], other.times_[i]);
}

LaneMask Clock::seen(const Event& event) const {
  LaneMask lanes = 0;
  for_each_lane(event.lanes, [&](int lane) {
    const int component = event.component + lane;
    if (component < std::ssize(times_) && times_[component] >= event.time) lanes |= only_lane(lane);
  });
  return lanes;
}

WaveOrder::WaveOrder(int first_component, int lanes)
    : first_component_(first_component), lanes_(lanes), fence_times_(lanes), groups_{{all_lanes(), {}}} {}

bool WaveOrder::has_seen(LaneMask observers, const Event& event) const {
  Event others = event;
  if (event.component == first_component_ && std::has_single_bit(observers)) others.lanes &= ~observers;
  return std::ranges::all_of(groups_, [&](const Group& group) {
    return (group.lanes & observers) == 0 || group.clock.covers(others);
  });
}

bool WaveOrder::has_seen_fence_after(LaneMask observers, const Event& event) const {
  Event fences{event.component + lanes_, event.time, event.lanes};
  const bool fenced_itself = event.component == first_component_ && std::has_single_bit(observers) &&
                             fence_times_[std::countr_zero(observers)] >= event.time;
  if (fenced_itself) fences.lanes &= ~observers;
  return has_seen(observers, fences);
}

void WaveOrder::release(LaneMask lanes, Clock& clock) {
  for (const Group& group : groups_) {
    if ((group.lanes & lanes) != 0) clock.join(group.clock);
  }
  clock.add(now(lanes));
  for_each_lane(lanes, [&](int lane) { clock.add({first_component_ + lanes_ + lane, fence_times_[lane]}); });
  ++time_;
}

void WaveOrder::acquire(LaneMask lanes, const Clock& clock) {
  for (std::size_t i = 0, known = groups_.size(); i < known; ++i) {
    const LaneMask others = groups_[i].lanes & ~lanes;
    if (others == groups_[i].lanes) continue;
    if (others != 0) groups_.push_back({others, groups_[i].clock});
    groups_[i].lanes &= lanes;
    groups_[i].clock.join(clock);
  }
}

void WaveOrder::acquire(LaneMask lanes, const Event& event) {
  Clock clock;
  clock.add(event);
  acquire(lanes, clock);
}

void WaveOrder::synchronize() {
  Clock common;
  release(all_lanes(), common);
  groups_.resize(1);
  groups_.front() = {all_lanes(), std::move(common)};
}

void WaveOrder::fence(LaneMask lanes) {
  for_each_lane(lanes, [&](int lane) { fence_times_[lane] = time_; });
  ++time_;
}

}  // namespace swell::sim
