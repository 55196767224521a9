#include "passes/synchronize.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "ir/builder.h"
#include "ir/walk.h"
#include "passes/hazards.h"
#include "passes/touches.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;

/// A product in flight.
struct Flight {
  ValueId result = ir::kNoValue;
  /// The result of the operation that started it, if that operation's next run would reuse its registers.
  ValueId holds_registers_of = ir::kNoValue;
  Touches reads;
  std::set<int> rings;
  bool from_previous_step = false;
};

/// A loop as it is ordered for one state of the hazards before it.
struct OrderedLoop {
  Hazards entry, exit;
  ir::Op loop;
  std::optional<Flight> carried;
};

struct Context {
  ir::Function& function;
  const lang::Directives& schedule;
  Placements placements;
  /// Whether a wave goes on while its products run.
  bool products_fly;
  /// By their counters. Every pass over a loop meets the inner ones again, mostly in a state that it has
  /// seen.
  std::multimap<ValueId, OrderedLoop> loops;
};

/// Registers move at the edges of a loop or branch, so nothing flies across one, unless it is mere
/// arithmetic.
bool moves_sums(const ir::Op& op) {
  const auto is_arithmetic = [](const ir::Op& inner) {
    return inner.code == Opcode::yield || ir::info(inner.code).effect == ir::OpcodeInfo::Effect::elementwise;
  };
  return op.code == Opcode::loop || !std::ranges::all_of(op.regions, [&](const ir::Block& region) {
           return std::ranges::all_of(region.ops, is_arithmetic);
         });
}

/// One pass over one block.
class BlockOrder {
 public:
  BlockOrder(Context& context, const ir::Block& block, const ir::Op* loop, Hazards hazards,
             const std::optional<Flight>& carried)
      : context_(context),
        block_(block),
        loop_(loop),
        hazards_(std::move(hazards)),
        builder_(context.function, ops_) {
    if (carried) {
      flights_.push_back(*carried);
      owed_ = carried->rings;
    }
    for (position_ = 0; position_ < block.ops.size(); ++position_) {
      if (block.ops[position_].code != Opcode::yield) order(block.ops[position_]);
    }
    carried_on_ = flight_to_carry();
    // Even with nothing to wait for, a slot that the last operation read is still to be released.
    wait_for(carried_on_ ? 0 : flights_.size());
    if (!block.ops.empty() && block.ops.back().code == Opcode::yield) ops_.push_back(block.ops.back());
  }

  ir::Block take_block() { return {block_.arguments, std::move(ops_)}; }
  const Hazards& hazards() const { return hazards_; }
  /// The product that runs on into the next step, as that step sees it.
  const std::optional<Flight>& carried_on() const { return carried_on_; }

 private:
  /// A ring's slot that this block has taken and not released.
  struct Held {
    std::size_t last_read = 0;
    bool arrived = false;
  };

  /// Whether `op` continues the sum `value` in place, which needs no wait.
  bool continues(const ir::Op& op, ValueId value) const {
    return op.code == Opcode::mma && op.operands.back() == value && ir::count_uses(block_, value) == 1;
  }

  std::optional<Flight> flight_to_carry() const {
    if (loop_ == nullptr || loop_->get<ir::Loop>().over_grid || !context_.schedule.overlap_products ||
        flights_.size() != 1)
      return std::nullopt;
    Flight flight = flights_.front();
    const std::vector<ValueId>& yielded = block_.ops.back().operands;
    const auto place = std::ranges::find(yielded, flight.result);
    if (place == yielded.end() || ir::count_uses(block_, flight.result) != 1) return std::nullopt;
    flight.result = block_.arguments[1 + (place - yielded.begin())];
    flight.from_previous_step = true;
    // A wave that fills a ring itself, or a ring with one slot, needs the slot back before the next step.
    const bool can_lag = std::ranges::all_of(flight.rings, [&](int ring) {
      const ir::Ring& info = context_.function.rings[ring];
      return !held_.contains(ring) || (info.by_producer && info.slots > 1);
    });
    std::erase_if(flight.rings, [&](int ring) { return !held_.contains(ring); });
    const bool chained =
        std::ranges::any_of(block_.ops, [&](const ir::Op& op) { return continues(op, flight.result); });
    return can_lag && chained ? std::optional(flight) : std::nullopt;
  }

  /// Waits for the oldest `count` products, and releases the slots that nothing reads any more.
  void wait_for(std::size_t count) {
    if (count > 0)
      builder_.add({.code = Opcode::wait_products,
                    .attribute = ir::Pending{static_cast<int>(flights_.size() - count)}});
    for (const Flight& flight : std::span(flights_).first(count))
      hazards_.unordered.insert(flight.reads.begin(), flight.reads.end());
    flights_.erase(flights_.begin(), flights_.begin() + static_cast<std::ptrdiff_t>(count));
    if (flights_.empty() || !flights_.front().from_previous_step) {
      for (const int ring : std::exchange(owed_, {})) {
        const Expr steps_before = context_.function.symbol(block_.arguments.front()) - loop_->indices[0];
        builder_.add({.code = Opcode::release,
                      .attribute = ir::RingUse{ring, taken_.contains(ring)},
                      .guards = {steps_before - 1}});
      }
    }
    std::erase_if(held_, [&](const std::pair<const int, Held>& entry) {
      const auto reads = [&](const Flight& flight) { return flight.rings.contains(entry.first); };
      if (entry.second.last_read >= position_ || std::ranges::any_of(flights_, reads)) return false;
      builder_.add({.code = Opcode::release, .attribute = ir::RingUse{entry.first}});
      return true;
    });
  }

  void wait_for_products_before(const ir::Op& op, const Touches& touches) {
    std::size_t count = flights_.size();
    for (; count > 0; --count) {
      const Flight& flight = flights_[count - 1];
      const bool needs_result = ir::uses(op, flight.result) && !continues(op, flight.result);
      const bool reuses_registers = !op.results.empty() && op.result() == flight.holds_registers_of;
      if (needs_result || reuses_registers || moves_sums(op) || conflict(flight.reads, touches)) break;
    }
    wait_for(count);
  }

  /// Neighbouring copies into one ring fill one slot.
  void acquire_for(const ir::Op& op) {
    const int ring = ring_filled_by(op, context_.placements);
    if (ring < 0 || (position_ > 0 && ring_filled_by(block_.ops[position_ - 1], context_.placements) == ring))
      return;
    Expr bytes;
    for (const ir::Op& next : std::span(block_.ops).subspan(position_)) {
      if (ring_filled_by(next, context_.placements) != ring) break;
      const auto& copy = next.get<ir::Copy>();
      const std::int64_t each = std::int64_t{byte_size(context_.function.buffers[copy.buffer].element)} *
                                (copy.multicast ? context_.function.grid.cluster : 1);
      const std::int64_t whole = std::accumulate(copy.box.begin(), copy.box.end(), each, std::multiplies());
      const std::optional<ir::Shortening>& cut = copy.shortening;
      bytes = bytes + (cut ? cut->extent * (whole / copy.box[cut->axis]) : whole);
    }
    builder_.add({.code = Opcode::acquire, .attribute = ir::RingUse{.ring = ring, .bytes = bytes}});
  }

  void take(int ring) {
    taken_.insert(ring);
    Held& held = held_[ring] = {position_};
    for (std::size_t later = position_; later < block_.ops.size(); ++later) {
      bool takes_again = false;
      ir::walk(block_.ops[later], [&](const ir::Op& op) {
        takes_again = takes_again ||
                      (later != position_ && op.code == Opcode::take && op.get<ir::RingUse>().ring == ring);
      });
      if (takes_again) break;
      if (rings_read(block_.ops[later], context_.placements).contains(ring)) held.last_read = later;
    }
    if (held.last_read == position_)
      builder_.add({.code = Opcode::wait_copy_in, .attribute = ir::RingUse{ring}});
  }

  /// The body must be right for the first step and for every later one, so its entry state grows to a fixed
  /// point.
  const OrderedLoop& settle(const ir::Op& op) const {
    const ir::Block& body = op.regions.front();
    const auto [first, last] = context_.loops.equal_range(body.arguments.front());
    const auto seen =
        std::find_if(first, last, [&](const auto& known) { return known.second.entry == hazards_; });
    if (seen != last) return seen->second;
    OrderedLoop ordered{hazards_, hazards_, op,
                        BlockOrder(context_, body, &op, hazards_, std::nullopt).carried_on()};
    for (bool settled = false; !settled;) {
      BlockOrder step(context_, body, &op, ordered.exit, ordered.carried);
      const Hazards before = ordered.exit;
      ordered.exit.merge(step.hazards());
      settled = ordered.exit == before;
      ordered.loop.regions.front() = step.take_block();
    }
    return context_.loops.emplace(body.arguments.front(), std::move(ordered))->second;
  }

  void order_loop(const ir::Op& op) {
    const auto& [entry, exit, loop, carried] = settle(op);
    hazards_ = exit;
    builder_.add(loop);
    if (!carried) return;
    builder_.add({.code = Opcode::wait_products, .attribute = ir::Pending{0}});
    hazards_.unordered.insert(carried->reads.begin(), carried->reads.end());
    for (const int ring : carried->rings) {
      builder_.add({.code = Opcode::release,
                    .attribute = ir::RingUse{ring},
                    .guards = {op.indices[1] - 1 - op.indices[0]}});
    }
  }

  void order_branch(ir::Op op) {
    const Hazards entry = std::exchange(hazards_, {});
    for (ir::Block& region : op.regions) {
      const ir::Block original = std::move(region);
      BlockOrder arm(context_, original, nullptr, entry, std::nullopt);
      hazards_.merge(arm.hazards());
      region = arm.take_block();
    }
    builder_.add(std::move(op));
  }

  void order(const ir::Op& op) {
    builder_.set_location(op.location);
    const Touches touches = touches_of(context_.function, op, context_.placements);
    const std::set<int> rings = rings_read(op, context_.placements);
    wait_for_products_before(op, touches);
    for (const int ring : rings) {
      if (held_.contains(ring) && !std::exchange(held_[ring].arrived, true))
        builder_.add({.code = Opcode::wait_copy_in, .attribute = ir::RingUse{ring}});
    }
    hazards_.order(builder_, context_.function.grid.waves, op, touches);
    acquire_for(op);
    if (op.code == Opcode::loop) return order_loop(op);
    if (op.code == Opcode::branch) return order_branch(op);
    builder_.add(op);
    if (op.code == Opcode::barrier) hazards_.unordered.clear();
    if (op.code == Opcode::take) take(op.get<ir::RingUse>().ring);
    if (op.code != Opcode::mma || !context_.products_fly) return;
    const bool from_registers = std::ranges::any_of(std::span(op.operands).first(2), [&](ValueId operand) {
      return !context_.placements.contains(operand);
    });
    flights_.push_back({op.result(), from_registers ? op.result() : ir::kNoValue, touches, rings});
    if (context_.schedule.overlap_products) wait_for(flights_.size() - 1);
  }

  Context& context_;
  const ir::Block& block_;
  const ir::Op* loop_;
  Hazards hazards_;
  std::vector<ir::Op> ops_;
  ir::Builder builder_;
  std::size_t position_ = 0;
  /// Oldest first.
  std::vector<Flight> flights_;
  std::optional<Flight> carried_on_;
  std::map<int, Held> held_;
  /// The rings taken in this step so far, and those whose slot of the step before is yet to be released.
  std::set<int> taken_, owed_;
};

}  // namespace

void synchronize(ir::Function& function, const lang::Directives& schedule, const target::Target& target) {
  int sites = 0;
  ir::walk(function.body, [&](ir::Op& op) {
    if (auto* access = std::get_if<ir::Access>(&op.attribute)) access->site = ++sites;
  });
  Context context{function, schedule, placements_of(function.body), target.matrices.front().reads_shared};
  BlockOrder order(context, function.body, nullptr, {}, std::nullopt);
  ir::Block body = order.take_block();
  // Shared memory must outlast the copies that read it.
  if (!order.hazards().outgoing.empty()) body.ops.push_back({Opcode::wait_copy_out});
  function.body = std::move(body);
}

}  // namespace swell::passes
