#include "passes/join_parts.h"

#include <algorithm>
#include <numeric>

#include "ir/builder.h"
#include "ir/mapping.h"
#include "passes/scratch.h"
#include "passes/workspaces.h"
#include "support/sizes.h"

namespace swell::passes {
namespace {

using ir::Opcode;
using ir::ValueId;
using layout::Level;
using Values = std::vector<ValueId>;
using Use = ir::Buffer::Use;

// The words of the widest access, and how many words a thread reads before it needs the first.
constexpr std::int64_t kRunWords = 4, kWordsInFlight = 64;
// With fewer, the lanes of one access would disagree.
constexpr std::int64_t kFewestSkippedRows = 8;

/// Where each sum starts in a slot, and last the slot's size, in words.
std::vector<std::int64_t> slot_layout(const ir::Function& function, const Values& sums) {
  std::vector<std::int64_t> starts = {0};
  for (const ValueId sum : sums)
    starts.push_back(starts.back() + round_up(function.type(sum).elements(), kRunWords));
  return starts;
}

/// The order in memory in which each access of a wave is one run: a few registers, lanes, waves, the others.
ir::Layout in_thread_order(const ir::Layout& held) {
  ir::Layout order;
  std::vector<layout::Digit> rest;
  std::int64_t room = kRunWords;
  for (const layout::Digit& digit : layout::normalize(held).digits) {
    if (digit.dim == layout::kCopy) continue;
    const std::int64_t low = digit.level == Level::registers ? std::gcd(digit.count, room) : digit.count;
    if (digit.level == Level::registers) room /= low;
    order.digits.push_back({Level::offset, low, digit.dim, digit.stride});
    rest.push_back({Level::offset, digit.count / low, digit.dim, digit.stride * low});
  }
  order.digits.insert(order.digits.end(), rest.begin(), rest.end());
  std::erase_if(order.digits, [](const layout::Digit& digit) { return digit.count == 1; });
  return order;
}

class Joiner {
 public:
  Joiner(ir::Builder& builder, const ir::Op& join)
      : builder_(builder),
        function_(builder.function()),
        sums_(join.operands),
        starts_(slot_layout(function_, sums_)),
        part_(join.indices[0]),
        parts_(join.indices[1]),
        first_slot_(join.indices[2]),
        counter_(join.indices[3]),
        most_parts_(join.get<ir::Join>().most_parts) {}

  Values through_workspace() {
    const auto alone = [&] { return with(sums_, builder_.test({})); };
    const auto together = [&] {
      write(memory_of(Use::partial_sums), first_slot_ + part_);
      const ValueId is_last = builder_.test({function_.symbol(take_ticket()) + 1 - parts_});
      return with(choose(is_last, [&] { return add_slots(); }, [&] { return zeros(sums_); }), is_last);
    };
    return parts_.range().low > 1 ? together() : choose(builder_.test({1 - parts_}), alone, together);
  }

  Values through_cluster() {
    ir::Type array{Scalar::u32, {{ir::anonymous_dim(0), starts_.back()}}, ir::Type::Kind::shared};
    array.layout = layout::dense(array.axes);
    Memory memory{builder_.add({.code = Opcode::allocate, .attribute = ir::Placement{}}, array)};
    function_.values[memory.value].name = "the parts of split sums";
    const ir::Op meet{.code = Opcode::barrier, .attribute = ir::Barrier{.cluster = true}};
    write(memory, 0);
    builder_.add(meet);
    const ValueId is_first = builder_.test({-part_});
    const auto add_peers = [&] {
      Values totals = sums_;
      for (memory.access.peer = 1; memory.access.peer < most_parts_; ++memory.access.peer)
        add(totals, 0, memory, 0);
      return totals;
    };
    const Values totals = choose(is_first, add_peers, [&] { return zeros(sums_); });
    // The others' memory must outlast those reads.
    builder_.add(meet);
    return with(totals, is_first);
  }

 private:
  struct Memory {
    ValueId value = ir::kNoValue;
    ir::Access access;
  };

  static Values with(Values values, ValueId last) {
    values.push_back(last);
    return values;
  }

  Memory memory_of(Use use) const {
    const auto buffer = std::ranges::find(function_.buffers, use, &ir::Buffer::use);
    return {buffer->value, {.buffer = static_cast<int>(buffer - function_.buffers.begin())}};
  }

  /// Fills a region with what `make` appends, and yields what it gives.
  template <class Make>
  ir::Block region(Values arguments, Make make) {
    ir::Block block{std::move(arguments), {}};
    std::vector<ir::Op>& outer = builder_.redirect(block.ops);
    builder_.add({Opcode::yield, make()});
    builder_.redirect(outer);
    return block;
  }

  Values like(const Values& values) {
    Values fresh;
    for (const ValueId value : values) fresh.push_back(function_.add_value(function_.type(value)));
    return fresh;
  }

  Values finish(ir::Op op) {
    Values results = op.results = like(op.regions.front().ops.back().operands);
    builder_.add(std::move(op));
    return results;
  }

  template <class IfTrue, class IfFalse>
  Values choose(ValueId condition, IfTrue if_true, IfFalse if_false) {
    return finish({.code = Opcode::branch,
                   .operands = {condition},
                   .regions = {region({}, if_true), region({}, if_false)}});
  }

  Values zeros(std::span<const ValueId> sums) {
    Values values;
    for (const ValueId sum : sums) values.push_back(builder_.constant(function_.type(sum), 0));
    return values;
  }

  ir::Type words_of(std::size_t sum) const {
    ir::Type type = function_.type(sums_[sum]);
    type.element = Scalar::u32;
    return type;
  }

  Expr place_of(std::size_t sum, const Expr& slot) {
    const ir::Type type = words_of(sum);
    return slot * starts_.back() + starts_[sum] +
           layout::offset_of(in_thread_order(type.layout), type.axes,
                             coordinates_in(builder_, type.axes, type.layout));
  }

  /// Leaves out the runs of registers that lie wholly past a balanced tile's share.
  std::vector<Expr> guards_of(std::size_t sum) {
    const ir::Type type = words_of(sum);
    const std::optional<ir::Balance>& balance = function_.balance;
    if (!balance || !type.has_dim(balance->dim) || function_.dimensions[balance->dim].pieces > 1) return {};
    std::int64_t rows = kFewestSkippedRows, words = 1;
    for (const layout::Digit& digit : in_thread_order(type.layout).digits) {
      words *= digit.count;
      if (words <= kRunWords && digit.dim == balance->dim) rows = std::max(rows, digit.count * digit.stride);
    }
    const auto axis = std::ranges::find(type.axes, balance->dim, &ir::Axis::dim);
    return {balance->share - 1 - coordinates_in(builder_, {*axis}, type.layout).front() / rows * rows};
  }

  void write(const Memory& memory, const Expr& slot) {
    for (std::size_t i = 0; i < sums_.size(); ++i) {
      const ValueId words = builder_.add({Opcode::bitcast, {sums_[i]}}, words_of(i));
      builder_.add({Opcode::store, {memory.value, words}, {place_of(i, slot)}, memory.access, guards_of(i)});
    }
  }

  /// Adds a slot to the totals of the sums from `first` on, or zeros where `counts` is given and false.
  void add(Values& totals, std::size_t first, const Memory& memory, const Expr& slot,
           ValueId counts = ir::kNoValue) {
    for (std::size_t i = first; i < first + totals.size(); ++i) {
      const ir::Type type = function_.type(sums_[i]);
      const ValueId words = builder_.add(
          {Opcode::load, {memory.value}, {place_of(i, slot)}, memory.access, guards_of(i)}, words_of(i));
      ValueId term = builder_.add({Opcode::bitcast, {words}}, type);
      if (counts != ir::kNoValue) term = builder_.or_zero(counts, term);
      totals[i - first] = builder_.compute(Opcode::add, {totals[i - first], term});
    }
  }

  ValueId take_ticket() {
    Memory counters = memory_of(Use::counters);
    counters.access.synchronizes = true;
    return builder_.add(
        {Opcode::atomic_add, {counters.value, builder_.index(1)}, {counter_}, counters.access},
        {Scalar::i32});
  }

  /// Large sums go one after another, since the reads need as many registers again.
  Values add_slots() {
    const Memory counters = memory_of(Use::counters);
    builder_.add({Opcode::store, {counters.value, builder_.index(0)}, {counter_}, counters.access});
    Values totals;
    while (totals.size() < sums_.size()) {
      std::size_t end = totals.size();
      std::int64_t words = registers_of(end++);
      while (end < sums_.size() && words + registers_of(end) <= kWordsInFlight) words += registers_of(end++);
      for (const ValueId total : add_slots(totals.size(), end, words)) totals.push_back(total);
    }
    return totals;
  }

  /// Several slots in each turn, so that their reads are in flight together.
  Values add_slots(std::size_t first, std::size_t end, std::int64_t words) {
    const std::int64_t group = std::clamp<std::int64_t>(kWordsInFlight / words, 1, most_parts_);
    const Expr turns = index::ceil_div(parts_, group);
    const Values initial = zeros(std::span(sums_).subspan(first, end - first));
    Values arguments = like(initial);
    arguments.insert(arguments.begin(), ir::add_counter(function_, 0, turns));
    const auto turn = [&] {
      Values totals(arguments.begin() + 1, arguments.end());
      for (std::int64_t i = 0; i < group; ++i) {
        const Expr part = function_.symbol(arguments.front()) * group + i;
        const Expr slot = builder_.bounded(first_slot_ + (i == 0 ? part : index::min(part, parts_ - 1)));
        add(totals, first, memory_of(Use::partial_sums), slot,
            i == 0 ? ir::kNoValue : builder_.test({parts_ - 1 - part}));
      }
      return totals;
    };
    return finish({.code = Opcode::loop,
                   .operands = initial,
                   .indices = {0, turns, 1},
                   .attribute = ir::Loop{},
                   .regions = {region(arguments, turn)}});
  }

  std::int64_t registers_of(std::size_t sum) const {
    return layout::count(function_.type(sums_[sum]).layout, Level::registers);
  }

  ir::Builder& builder_;
  ir::Function& function_;
  Values sums_;
  std::vector<std::int64_t> starts_;
  Expr part_, parts_, first_slot_, counter_;
  std::int64_t most_parts_;
};

}  // namespace

void add_workspaces(ir::Function& function, const ir::Op& join, const Expr& slots, const Expr& counters) {
  add_workspace(function, Use::partial_sums, "partial sums", Scalar::u32,
                slots * slot_layout(function, join.operands).back());
  add_workspace(function, Use::counters, "counters", Scalar::i32, counters);
}

void join_parts(ir::Function& function) {
  ir::Mapping mapping(function);
  ir::rewrite(function, [&](ir::Op& op, ir::Builder& builder) {
    if (op.code != Opcode::join) return builder.add(std::move(op));
    Joiner joiner(builder, op);
    const Values results =
        op.get<ir::Join>().in_cluster ? joiner.through_cluster() : joiner.through_workspace();
    for (std::size_t i = 0; i < results.size(); ++i) mapping.set(op.results[i], results[i]);
  });
  mapping.apply(function.body);
}

}  // namespace swell::passes
