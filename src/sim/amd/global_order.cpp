#include "sim/amd/global_order.h"

#include <algorithm>
#include <utility>

#include "sim/amd/wave.h"

namespace swell::sim::amd {
namespace {

constexpr int kQueue = static_cast<int>(Queue::vector_memory);

Progress in_either(const Clock& first, const Clock& second, WaveId wave) {
  Progress progress;
  for (const Clock* clock : {&first, &second}) {
    if (const auto found = clock->find(wave); found != clock->end()) progress.join(found->second);
  }
  return progress;
}

}  // namespace

void Progress::join(const Progress& other) {
  finished = std::max(finished, other.finished);
  written_back = std::max(written_back, other.written_back);
  signal = std::max(signal, other.signal);
}

WaveId id_of(const Wave& wave) { return wave.workgroup * kMaxWaves + wave.index; }

void join(Clock& into, const Clock& other) {
  for (const auto& [wave, progress] : other) into[wave].join(progress);
}

void GlobalOrder::write_back(const Wave& wave) {
  Clock& clock = pending(wave);
  for (int index = 0; index < std::ssize(waves_); ++index) {
    const std::int64_t issued = index == wave.index ? wave.issued[kQueue] : waves_[index].issued_at_barrier;
    clock[id_of(wave) - wave.index + index] = {issued, issued};
  }
}

void GlobalOrder::invalidate(const Wave& wave) {
  Knowledge& own = settle(wave);
  join(own.fresh, common_.known);
  join(own.fresh, own.known);
}

void GlobalOrder::release(const Wave& wave, Clock& signal) {
  join(signal, common_.known);
  join(signal, settle(wave).known);
  signal[id_of(wave)].join({.signal = wave.issued[kQueue]});
}

void GlobalOrder::acquire(const Wave& wave, const Clock& signal) { join(pending(wave), signal); }

void GlobalOrder::pass_barrier(std::span<const Wave> waves) {
  for (const Wave& wave : waves) {
    const Knowledge own = std::exchange(settle(wave), {});
    join(common_.known, own.known);
    join(common_.fresh, own.fresh);
    waves_[wave.index].issued_at_barrier = wave.issued[kQueue];
  }
}

Progress GlobalOrder::known(const Wave& wave, WaveId other) {
  return in_either(common_.known, settle(wave).known, other);
}

Progress GlobalOrder::fresh(const Wave& wave, WaveId other) const {
  return in_either(common_.fresh, waves_[wave.index].own.fresh, other);
}

GlobalOrder::Knowledge& GlobalOrder::settle(const Wave& wave) {
  WaveState& state = waves_[wave.index];
  std::erase_if(state.pending, [&](const Pending& pending) {
    const bool arrived = pending.ticket <= wave.finished[kQueue];
    if (arrived) join(state.own.known, pending.clock);
    return arrived;
  });
  state.own.known[id_of(wave)].join({.finished = wave.finished[kQueue]});
  return state.own;
}

Clock& GlobalOrder::pending(const Wave& wave) {
  settle(wave);
  std::vector<Pending>& list = waves_[wave.index].pending;
  if (list.empty() || list.back().ticket != wave.issued[kQueue]) list.push_back({wave.issued[kQueue]});
  return list.back().clock;
}

}  // namespace swell::sim::amd
