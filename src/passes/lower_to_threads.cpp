#include "passes/lower_to_threads.h"

#include <algorithm>
#include <utility>

#include "index/condition.h"
#include "passes/lower_records.h"
#include "support/error.h"

namespace swell::passes {
namespace {

using ir::Layout;
using ir::Opcode;
using ir::ValueId;
using layout::Level;

class Lowering {
 public:
  Lowering(ir::Function& function, ChipLowering& chip)
      : function_(function),
        chip_(chip),
        distributed_(std::exchange(function.body, {})),
        definitions_(ir::definitions(distributed_)),
        builder_(function, distributed_, function.body.ops) {}

  void run() {
    std::vector<ir::Op> ops;
    builder_.redirect(ops);
    chip_.begin(builder_);
    for (const ir::Op& op : distributed_.ops) lower(op);
    chip_.end(builder_);
    std::ranges::move(ops, std::back_inserter(function_.body.ops));
  }

 private:
  std::int64_t registers(ValueId tile) const {
    return layout::count(function_.type(tile).layout, Level::registers);
  }

  /// A value for part of `tile`, with what is known of the tile's elements.
  ValueId part_of(ValueId tile, int width = 1) {
    const ir::Value whole = function_.values[tile];
    return function_.add_value(ir::vector_of(whole.type.element, width), whole.range, whole.multiple);
  }

  template <class Make>
  void define_each(const ir::Op& op, Make make) {
    std::vector<ValueId> parts(registers(op.result()));
    for (std::int64_t number = 0; number < std::ssize(parts); ++number) parts[number] = make(number);
    builder_.define(op.result(), std::move(parts));
  }

  void lower_elementwise(const ir::Op& op) {
    const Layout whole = function_.type(op.result()).layout;
    define_each(op, [&](std::int64_t number) {
      ir::Op scalar{op.code, {}, builder_.at(op.indices, whole, number), op.attribute};
      for (const ValueId operand : op.operands)
        scalar.operands.push_back(builder_.element_for(operand, whole, number));
      if (op.code == Opcode::broadcast) return scalar.operands.front();
      const ValueId result = scalar.results.emplace_back(part_of(op.result()));
      builder_.add(std::move(scalar));
      return result;
    });
  }

  /// Chips have only `add` for floats. Those without a sign are in the order of signed integers, and those
  /// with one in the reverse order of unsigned ones, so each lane makes one of two updates.
  ValueId update_as_integers(const ir::Op& atomic) {
    const auto as = [&](ValueId value, Scalar type) {
      return builder_.add({Opcode::bitcast, {value}}, {type});
    };
    const ir::Update update = atomic.get<ir::Access>().update;
    ir::Op plain = atomic, reversed = atomic;
    plain.operands = {as(atomic.operands.front(), Scalar::i32)};
    if (update == ir::Update::exchange) return as(builder_.add(plain, {Scalar::i32}), Scalar::f32);
    reversed.operands = {as(atomic.operands.front(), Scalar::u32)};
    reversed.get<ir::Access>().update =
        update == ir::Update::minimum ? ir::Update::maximum : ir::Update::minimum;
    plain.guards.push_back(function_.symbol(plain.operands.front()));
    reversed.guards.push_back(-1 - function_.symbol(plain.operands.front()));
    const ValueId first = as(builder_.add(plain, {Scalar::i32}), Scalar::u32);
    return as(builder_.compute(Opcode::bit_or, {first, builder_.add(reversed, {Scalar::u32})}), Scalar::f32);
  }

  void lower_access(const ir::Op& op) {
    const ValueId memory = op.operands.front(),
                  tile = op.code == Opcode::load ? op.result() : op.operands.back();
    const Layout whole = function_.type(tile).layout;
    ir::Access access = op.get<ir::Access>();
    access.swizzle_bytes = function_.type(memory).layout.swizzle_bytes;
    const std::vector<Expr> once = op.code == Opcode::load ? std::vector<Expr>() : builder_.first_copy(whole);
    std::vector<ValueId> parts;
    for (std::int64_t number = 0; number < registers(tile); ++number) {
      std::vector<Expr> guards = builder_.at(op.guards, whole, number);
      guards.insert(guards.end(), once.begin(), once.end());
      ir::Op scalar{.code = op.code, .attribute = access, .guards = index::simplify_conditions(guards)};
      if (op.code == Opcode::store && index::never_holds(scalar.guards)) continue;
      const std::vector<Expr> indices = builder_.at(op.indices, whole, number);
      scalar.indices = {access.buffer == ir::kSharedMemory ? builder_.shared_address(memory, indices)
                                                           : builder_.global_address(access.buffer, indices)};
      if (op.mask != ir::kNoValue) scalar.mask = builder_.element_for(op.mask, whole, number);
      if (op.code != Opcode::load) scalar.operands = {builder_.element(tile, number)};
      if (access.update != ir::Update::add && function_.type(tile).element == Scalar::f32) {
        parts.push_back(update_as_integers(scalar));
        continue;
      }
      if (op.code != Opcode::store) scalar.results = {parts.emplace_back(part_of(op.result()))};
      builder_.add(std::move(scalar));
    }
    if (op.code != Opcode::store) builder_.define(op.result(), std::move(parts));
  }

  /// Combines the registers that lie along the reduced dimension.
  void lower_reduction(const ir::Op& op) {
    const ValueId source = op.operands.front();
    const Layout from = function_.type(source).layout;
    const auto [dim, combine] = op.get<ir::Reduce>();
    std::vector<ValueId> totals(registers(op.result()), ir::kNoValue);
    for (std::int64_t number = 0; number < registers(source); ++number) {
      std::int64_t own = 0, place = 1, rest = number;
      for (const layout::Digit& digit : from.digits) {
        if (digit.level != Level::registers) continue;
        if (digit.dim != dim) own += rest % digit.count * std::exchange(place, place * digit.count);
        rest /= digit.count;
      }
      const ValueId value = builder_.element(source, number);
      totals[own] = totals[own] == ir::kNoValue ? value : builder_.compute(combine, {totals[own], value});
    }
    builder_.define(op.result(), std::move(totals));
  }

  ValueId shuffled(ValueId value, std::uint64_t mask) {
    return builder_.add({Opcode::shuffle, {value}, {}, ir::Bits{mask}}, ir::Type(function_.type(value)));
  }

  /// What is left of a conversion: registers change places, lanes combine partial results, or a value becomes
  /// the first of several partial sums.
  void lower_conversion(const ir::Op& op) {
    const ValueId source = op.operands.front();
    const Layout from = function_.type(source).layout, to = function_.type(op.result()).layout;
    const bool splits = layout::has_partial_sums(to) && !layout::has_partial_sums(from);
    const Expr partial = builder_.coordinate(to, Level::wave, layout::kPartial) +
                         builder_.coordinate(to, Level::lane, layout::kPartial);
    define_each(op, [&](std::int64_t number) {
      ValueId value = builder_.element_for(source, to, number);
      std::int64_t bit = 1;
      for (const layout::Digit& digit : from.digits) {
        if (digit.level != Level::lane) continue;
        for (const std::int64_t end = bit * digit.count; bit < end; bit *= 2) {
          if (digit.dim == layout::kPartial)
            value = builder_.compute(op.get<ir::Reduce>().combine, {value, shuffled(value, bit)});
        }
      }
      return splits ? builder_.or_zero(builder_.test({-partial}), value) : value;
    });
  }

  /// Accumulators stay whole vectors, and 16-bit elements pairs, while a loop or branch passes them on.
  int carried_width(ValueId value) const {
    const auto found = definitions_.find(value);
    const ir::Op* op = found == definitions_.end() ? nullptr : found->second;
    if (op != nullptr && op->code == Opcode::mma) return chip_.accumulator_width(function_, *op);
    if (op != nullptr && !op->regions.empty()) {
      return carried_width(op->regions.front().ops.back().operands[std::ranges::find(op->results, value) -
                                                                   op->results.begin()]);
    }
    return byte_size(function_.type(value).element) == 2 && registers(value) % 2 == 0 ? 2 : 1;
  }

  /// The values that hold `tiles`, shaped as `op` passes them on, and the cursors.
  std::vector<ValueId> gather(const ir::Op& op, std::span<const ValueId> tiles) {
    std::vector<ValueId> values;
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      const int width = carried_width(op.results[i]);
      for (std::int64_t first = 0; first < registers(tiles[i]); first += width)
        values.push_back(builder_.vector(tiles[i], first, width));
    }
    values.insert(values.end(), builder_.cursors.begin(), builder_.cursors.end());
    return values;
  }

  /// New values in the shape that `gather` gives, which hold `tiles` and the cursors from now on.
  std::vector<ValueId> receive(const ir::Op& op, std::span<const ValueId> tiles) {
    std::vector<ValueId> values;
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      const int width = carried_width(op.results[i]);
      std::vector<ValueId> parts;
      for (std::int64_t first = 0; first < registers(tiles[i]); first += width)
        parts.push_back(values.emplace_back(part_of(tiles[i], width)));
      builder_.define(tiles[i], std::move(parts));
    }
    for (ValueId& cursor : builder_.cursors) cursor = values.emplace_back(part_of(cursor));
    return values;
  }

  void lower_control(const ir::Op& op) {
    const bool is_loop = op.code == Opcode::loop;
    ir::Op lowered{op.code,
                   is_loop ? gather(op, op.operands) : std::vector{builder_.element(op.operands.front(), 0)},
                   builder_.at(op.indices), op.attribute};
    const std::vector<ValueId> entry = builder_.cursors;
    for (const ir::Block& region : op.regions) {
      ir::Block block;
      std::vector<ir::Op>& outer = builder_.redirect(block.ops);
      builder_.cursors = entry;
      if (is_loop) {
        block.arguments = receive(op, std::span(region.arguments).subspan(1));
        block.arguments.insert(block.arguments.begin(), region.arguments.front());
      }
      if (std::holds_alternative<ir::Roles>(op.attribute))
        chip_.enter_role(builder_, &region != &op.regions.front());
      for (const ir::Op& inner : std::span(region.ops).first(region.ops.size() - 1)) lower(inner);
      builder_.add({Opcode::yield, gather(op, region.ops.back().operands)});
      builder_.redirect(outer);
      lowered.regions.push_back(std::move(block));
    }
    lowered.results = receive(op, op.results);
    lowered.location = op.location;
    builder_.add(std::move(lowered));
  }

  /// A barrier for the waves of one team is another for each.
  void lower_barrier(ir::Op op) {
    if (function_.grid.teams > 1 && op.get<ir::Barrier>().waves == function_.grid.waves)
      op.indices = {builder_.team()};
    builder_.add(std::move(op));
  }

  void lower(const ir::Op& op) {
    builder_.set_location(op.location);
    if (chip_.lower(builder_, op)) return;
    switch (op.code) {
      case Opcode::iota:
      case Opcode::allocate:
      case Opcode::view: return;
      case Opcode::load:
      case Opcode::store:
      case Opcode::atomic_add: return lower_access(op);
      case Opcode::record: return lower_record(builder_, op);
      case Opcode::reduce: return lower_reduction(op);
      case Opcode::convert: return lower_conversion(op);
      case Opcode::loop:
      case Opcode::branch: return lower_control(op);
      case Opcode::barrier: return lower_barrier(op);
      case Opcode::phase:
      case Opcode::wait_copies:
      case Opcode::wait_products: return builder_.add(op);
      default:
        ensure(ir::info(op.code).effect <= ir::OpcodeInfo::Effect::pure,
               "the target does not lower an operation");
        return lower_elementwise(op);
    }
  }

  ir::Function& function_;
  ChipLowering& chip_;
  ir::Block distributed_;
  ir::Definitions definitions_;
  ThreadBuilder builder_;
};

}  // namespace

void lower_to_threads(ir::Function& function, ChipLowering& chip) {
  Lowering(function, chip).run();
  function.level = ir::Level::thread;
}

}  // namespace swell::passes
