// A wave's copies finish in order, so "this slot has arrived" is "at most n younger copies are unfinished".
// The program's copies are counted by following it, and a loop's through enough steps to reach its steady
// state. What one wave has finished, all others can rely on one barrier later; in a staggered loop, where
// half of them are a barrier behind, two barriers later.
#include <algorithm>
#include <deque>
#include <map>

#include "backend/amd/lower.h"
#include "support/error.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;

/// The most that `s_waitcnt` can leave unfinished, since its widest count stands for no wait. A copy that
/// more follow needs a wait all the same.
constexpr std::int64_t kMostPending = 62, kNoWait = 63;

struct RingState {
  /// For each slot that is filled and not taken, and for the taken one: the number of its last copy.
  std::deque<std::int64_t> filled;
  std::int64_t taken = 0;
  /// For each free slot, in the order of their next use: how many barriers had been passed when it was last
  /// read.
  std::deque<std::int64_t> free;
};

/// A barrier as it was passed once: where its wait is kept, and how many copies had been started.
struct Passed {
  std::int64_t* pending = nullptr;
  std::int64_t started = 0;
};

struct State {
  /// Copies started, and copies that every wave is known to have finished.
  std::int64_t started = 0, visible = 0;
  std::int64_t barriers = 0;
  /// How many barriers order two waves.
  int lag = 1;
  /// The latest barriers that a wait may be added to.
  std::vector<Passed> latest;
  std::vector<RingState> rings;
};

/// For each operation, the barriers before it, each with the copies that may be unfinished there.
using Barriers = std::map<const ir::Op*, std::deque<std::int64_t>>;

bool is_staggered(const ir::Op& op) { return op.code == Opcode::loop && op.get<ir::Loop>().staggered; }

class Counter {
 public:
  explicit Counter(const ir::Function& function)
      : function_(function), placements_(passes::placements_of(function.body)) {
    for (const ir::Ring& ring : function.rings) steps_ = std::max(steps_, ring.slots + ring.ahead + 2);
    ir::walk(function.body, [&](const ir::Op& op) {
      if (op.code == Opcode::barrier) barriers_[&op] = {kNoWait};
      for (const ir::Op& inner :
           is_staggered(op) ? std::span(op.regions.front().ops) : std::span<const ir::Op>()) {
        if (inner.code == Opcode::phase) barriers_[&inner] = {kNoWait};
      }
    });
    // The barriers that free slots come first, so that the waits for copies can share them.
    settle();
    places_waits_ = true;
    settle();
  }

  const Barriers& barriers() const { return barriers_; }

 private:
  /// A new barrier may spare others their waits, so the counts start afresh until none is added.
  void settle() {
    for (added_ = true; std::exchange(added_, false);) {
      for (auto& [op, waits] : barriers_) std::ranges::fill(waits, kNoWait);
      State state;
      // Nothing has read the slots yet.
      for (const ir::Ring& ring : function_.rings)
        state.rings.push_back({.free = std::deque<std::int64_t>(ring.slots, -2)});
      follow(function_.body, state);
    }
  }

  static void pass(std::int64_t& pending, State& state) {
    ++state.barriers;
    state.latest.push_back({&pending, state.started});
  }

  void add_barrier(const ir::Op& op, State& state) {
    added_ = true;
    pass(barriers_[&op].emplace_back(kNoWait), state);
  }

  /// Before the waves part, one barrier does what takes two afterwards.
  void enter_staggered(const ir::Op& loop, State& state) {
    if (!barriers_.contains(&loop)) add_barrier(loop, state);
    state.lag = 2;
    ++state.barriers;
    state.latest = {state.latest.back(), state.latest.back()};
  }

  void follow_regions(const ir::Op& op, State& state) {
    for (const ir::Block& region : op.regions) {
      State inner = state;
      if (is_staggered(op)) enter_staggered(op, inner);
      const bool repeats = op.code == Opcode::loop && !op.get<ir::Loop>().is_tail;
      for (int step = 0; step < (repeats ? steps_ : 1); ++step) {
        // A wait in the step before would be earlier than it has to be.
        if (!is_staggered(op)) inner.latest.clear();
        follow(region, inner);
      }
    }
    // They may not run at all, so their copies and barriers cannot be counted on.
    state.latest.clear();
    for (RingState& ring : state.rings) std::ranges::fill(ring.free, state.barriers);
  }

  void acquire(const ir::Op& op, const ir::Ring& info, RingState& ring, State& state) {
    if (ring.free.empty()) {
      fail_at(info.location,
              "the copy of {0} at {1} would overwrite a slot before the read of {0} at {2}; give it {3} "
              "slots, or "
              "read it in an earlier phase",
              info.name, to_string(op.location), where(Opcode::take, op), info.slots + 1);
    }
    while (state.barriers - ring.free.front() < state.lag) add_barrier(op, state);
    ring.free.pop_front();
    ring.filled.push_back(state.started);
  }

  /// The wait goes to the last barrier that is early enough, if that comes after the copy.
  void wait_for(const ir::Op& op, std::int64_t copy, State& state) {
    while (std::ssize(state.latest) < state.lag || state.latest.end()[-state.lag].started < copy)
      add_barrier(op, state);
    const Passed& barrier = state.latest.end()[-state.lag];
    *barrier.pending = std::min({*barrier.pending, barrier.started - copy, kMostPending});
    state.visible = copy;
  }

  /// The line of the first such operation on the ring that `other` uses.
  std::string where(Opcode code, const ir::Op& other) const {
    std::string line;
    ir::walk(function_.body, [&](const ir::Op& op) {
      if (line.empty() && op.code == code && op.get<ir::RingUse>().ring == other.get<ir::RingUse>().ring)
        line = to_string(op.location);
    });
    return line;
  }

  void follow_ring(const ir::Op& op, State& state) {
    const ir::Ring& info = function_.rings[op.get<ir::RingUse>().ring];
    RingState& ring = state.rings[op.get<ir::RingUse>().ring];
    if (op.code == Opcode::acquire) {
      acquire(op, info, ring, state);
    } else if (op.code == Opcode::take) {
      if (ring.filled.empty()) {
        fail_at(info.location,
                "the read of {0} at {1} would come before the copy of {0} at {2}; copy it earlier, or "
                "further ahead",
                info.name, to_string(op.location), where(Opcode::acquire, op));
      }
      ring.taken = ring.filled.front();
      ring.filled.pop_front();
    } else if (op.code == Opcode::wait_copy_in && places_waits_ && ring.taken > state.visible) {
      wait_for(op, ring.taken, state);
    } else if (op.code == Opcode::release) {
      ring.free.push_back(state.barriers);
    } else if (op.code == Opcode::drain) {
      ring = {.free = std::deque<std::int64_t>(info.slots, state.barriers)};
    }
  }

  void follow(const ir::Block& block, State& state) {
    for (const ir::Op& op : block.ops) {
      if (const auto found = barriers_.find(&op); found != barriers_.end()) {
        for (std::int64_t& pending : found->second) pass(pending, state);
      }
      if (!op.regions.empty()) {
        follow_regions(op, state);
      } else if (op.code == Opcode::copy_in) {
        state.started += op.get<ir::Copy>().instructions;
        state.rings[passes::ring_filled_by(op, placements_)].filled.back() = state.started;
      } else if (std::holds_alternative<ir::RingUse>(op.attribute)) {
        follow_ring(op, state);
      }
    }
  }

  const ir::Function& function_;
  passes::Placements placements_;
  int steps_ = 2;
  bool places_waits_ = false, added_ = false;
  Barriers barriers_;
};

void wait_for_copies(ir::Builder& builder, std::int64_t pending) {
  if (pending != kNoWait)
    builder.add({.code = Opcode::wait_copies, .attribute = ir::Pending{static_cast<int>(pending)}});
}

}  // namespace

void count_waits(ir::Function& function) {
  const Counter counter(function);
  const int waves = function.grid.waves;
  const ir::Op barrier{.code = Opcode::barrier, .attribute = ir::Barrier{0, waves}};
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code == Opcode::drain) wait_for_copies(builder, 0);
    if (const auto found = counter.barriers().find(&op); found != counter.barriers().end()) {
      // Products must not drift past the barrier that ends their phase.
      if (op.code == Opcode::phase) builder.add(op);
      for (const std::int64_t pending : found->second) {
        wait_for_copies(builder, pending);
        if (op.code != Opcode::barrier) builder.add(barrier);
      }
    }
    if (!is_staggered(op)) return builder.add(std::move(op));
    const ir::ValueId is_late = builder.test({builder.hardware(ir::Hardware::wave, waves) - waves / 2});
    builder.branch(is_late, {barrier});
    builder.add(std::move(op));
    builder.branch(is_late, {}, {barrier});
  });
}

}  // namespace swell::backend::amd
