// A wave's copies finish in order, so "this slot has arrived" is "at most n younger copies are unfinished".
// The program's copies are counted by following it, and a loop's through enough steps to reach its steady
// state.
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "backend/amd/lower.h"
#include "support/error.h"

namespace swell::backend::amd {
namespace {

using ir::Opcode;

// The widest count that `s_waitcnt` holds. It stands for no wait.
constexpr std::int64_t kMostPending = 63;

struct RingState {
  /// For each slot that is filled and not taken, and for the taken one: the number of its last copy.
  std::deque<std::int64_t> filled;
  std::int64_t taken = 0;
  int occupied = 0;
};

struct State {
  /// Copies started, and copies that every wave is known to have finished.
  std::int64_t started = 0, visible = 0;
  std::vector<RingState> rings;
  /// The rings that a wave may have read or written since the last barrier.
  std::set<int> in_use;
};

class Counter {
 public:
  explicit Counter(const ir::Function& function)
      : function_(function), placements_(passes::placements_of(function.body)) {
    for (const ir::Ring& ring : function.rings) steps_ = std::max(steps_, ring.slots + ring.ahead + 2);
    // The barriers that free slots come first, so that the waits for copies can share them.
    settle();
    places_waits_ = true;
    settle();
  }

  /// For each operation that needs a barrier before it, the copies that may be unfinished there.
  const std::map<const ir::Op*, std::int64_t>& barriers() const { return barriers_; }

 private:
  /// The latest barrier in this run of a block.
  struct Passed {
    const ir::Op* op = nullptr;
    std::int64_t started = 0;
  };

  /// A new barrier may spare others their waits, so the counts start afresh until none is added.
  void settle() {
    for (std::size_t known = barriers_.size() + 1; known != barriers_.size();) {
      known = barriers_.size();
      for (auto& [op, pending] : barriers_) pending = kMostPending;
      State state{.rings = std::vector<RingState>(function_.rings.size())};
      follow(function_.body, state);
    }
  }

  void pass_barrier(const ir::Op& op, State& state, Passed& passed) {
    barriers_.try_emplace(&op, kMostPending);
    state.in_use.clear();
    passed = {&op, state.started};
  }

  void follow_regions(const ir::Op& op, State& state) {
    for (const ir::Block& region : op.regions) {
      State inner = state;
      const bool repeats = op.code == Opcode::loop && !op.get<ir::Loop>().is_tail;
      for (int step = 0; step < (repeats ? steps_ : 1); ++step) follow(region, inner);
    }
    // They may not run at all, so their copies cannot be counted on.
    for (int ring = 0; ring < std::ssize(state.rings); ++ring) state.in_use.insert(ring);
  }

  void follow_ring(const ir::Op& op, State& state, Passed& passed) {
    const int number = op.get<ir::RingUse>().ring;
    const ir::Ring& info = function_.rings[number];
    RingState& ring = state.rings[number];
    if (op.code == Opcode::acquire) {
      if (++ring.occupied > info.slots) {
        fail_at(info.location,
                "the copy of {} at {} would overwrite a slot that is yet to be read; give it {} slots, or "
                "read it in an earlier phase",
                info.name, to_string(op.location), ring.occupied);
      }
      if (state.in_use.contains(number)) pass_barrier(op, state, passed);
      ring.filled.push_back(state.started);
    } else if (op.code == Opcode::take) {
      if (ring.filled.empty())
        fail_at(info.location,
                "{} would be read at {} before it is copied; copy it earlier, or further ahead", info.name,
                to_string(op.location));
      ring.taken = ring.filled.front();
      ring.filled.pop_front();
    } else if (op.code == Opcode::wait_copy_in && places_waits_ && ring.taken > state.visible) {
      // Any barrier since the copy started will do.
      if (passed.op == nullptr || ring.taken > passed.started) pass_barrier(op, state, passed);
      barriers_[passed.op] = std::min(barriers_[passed.op], passed.started - ring.taken);
      state.visible = ring.taken;
    } else if (op.code == Opcode::release || op.code == Opcode::drain) {
      ring = op.code == Opcode::drain ? RingState() : RingState{ring.filled, ring.taken, ring.occupied - 1};
      state.in_use.insert(number);
    }
  }

  void follow(const ir::Block& block, State& state) {
    Passed passed;
    for (const ir::Op& op : block.ops) {
      if (op.code == Opcode::barrier || barriers_.contains(&op)) pass_barrier(op, state, passed);
      if (!op.regions.empty()) {
        follow_regions(op, state);
        passed = {};
      } else if (op.code == Opcode::copy_in) {
        state.started += op.get<ir::Copy>().instructions;
        state.rings[passes::ring_filled_by(op, placements_)].filled.back() = state.started;
      } else if (std::holds_alternative<ir::RingUse>(op.attribute)) {
        follow_ring(op, state, passed);
      }
    }
  }

  const ir::Function& function_;
  passes::Placements placements_;
  int steps_ = 2;
  bool places_waits_ = false;
  std::map<const ir::Op*, std::int64_t> barriers_;
};

}  // namespace

void count_waits(ir::Function& function) {
  const Counter counter(function);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    const auto barrier = counter.barriers().find(&op);
    const bool needs_barrier = barrier != counter.barriers().end();
    const std::int64_t pending = op.code == Opcode::drain ? 0
                                 : needs_barrier          ? barrier->second
                                                          : kMostPending;
    if (pending < kMostPending)
      builder.add({.code = Opcode::wait_copies, .attribute = ir::Pending{static_cast<int>(pending)}});
    if (needs_barrier && op.code != Opcode::barrier)
      builder.add({.code = Opcode::barrier, .attribute = ir::Barrier{0, function.grid.waves}});
    builder.add(std::move(op));
  });
}

}  // namespace swell::backend::amd
